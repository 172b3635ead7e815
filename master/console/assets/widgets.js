// The pieces that pages are made of. Strings only ever become text nodes, so nothing a user wrote is read as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name === "onclick") node.onclick = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const count = (number) => (number === null ? "–" : number.toLocaleString("en"));
const rowCount = (rows) => `${count(rows)} ${rows === 1 ? "row" : "rows"}`;
export const clock = (timestamp) => new Date(timestamp).toLocaleTimeString("en-GB");
export const sum = (rows, column) => rows.reduce((total, row) => total + row[column], 0);

export function bytes(size) {
  if (!size) return "–";
  const unit = Math.min(4, Math.floor(Math.log2(size) / 10));
  return `${(size / 1024 ** unit).toFixed(unit ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}

export function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 100 ? 1 : 0)} ms`;
  return ms < 60000 ? `${(ms / 1000).toFixed(2)} s` : `${Math.floor(ms / 60000)} min ${Math.floor(ms / 1000) % 60} s`;
}

const tone = (name) => `tone-${name.replace(" ", "-")}`;
const percent = (share) => `${100 * share}%`;

export const card = (...children) => html("section", { class: "card" }, children);
export const note = (text) => html("p", { class: "faint" }, text);
export const badge = (text, name = text) => html("span", { class: `badge ${tone(name)}` }, text);

export function facts(values) {
  const fact = ([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: "facts" }, Object.entries(values).map(fact));
}

// `shares` gives a fraction for each tone.
export function meter(shares) {
  const part = ([name, share]) => html("span", { class: tone(name), style: { width: percent(share) } });
  return html("div", { class: "meter" }, Object.entries(shares).map(part));
}

// Each column is [title, what to show of a row, class].
export function table(rows, columns) {
  const heading = ([title, , kind = ""]) => html("th", { class: kind }, title);
  const line = (row) => html("tr", {}, columns.map(([, show, kind = ""]) => html("td", { class: kind }, show(row))));
  return html("table", {}, html("thead", {}, html("tr", {}, columns.map(heading))), html("tbody", {}, rows.map(line)));
}

// A stage stands to the right of all that it reads.
export function stageGraph(stages) {
  const [width, height, across, down] = [164, 46, 204, 58];
  const places = new Map();
  const filled = [];
  for (const stage of stages) {
    const column = Math.max(-1, ...stage.inputs.map((input) => places.get(input).column)) + 1;
    filled[column] = (filled[column] ?? 0) + 1;
    places.set(stage.stage, { column, x: 1 + column * across, y: 1 + (filled[column] - 1) * down });
  }
  const edge = (from, to) => {
    const [x, y, end] = [from.x + width, from.y + height / 2, to.y + height / 2];
    return svg("path", { d: `M${x} ${y} C${x + 24} ${y} ${to.x - 24} ${end} ${to.x} ${end} m-5 -4 l5 4 l-5 4` });
  };
  const box = (stage) => {
    const { x, y } = places.get(stage.stage);
    return svg("g", { class: tone(stage.output) },
      svg("rect", { x, y, width, height, rx: 6 }),
      svg("text", { x: x + 10, y: y + 19 }, `Stage ${stage.stage}: ${stage.output}`),
      svg("text", { x: x + 10, y: y + 36 }, rowCount(stage.rows)));
  };
  const edges = stages.map((stage) => stage.inputs.map((input) => edge(places.get(input), places.get(stage.stage))));
  const size = { width: filled.length * across - 38, height: Math.max(...filled) * down - 10 };
  return svg("svg", { ...size, role: "img", "aria-label": "The graph of stages" }, edges, stages.map(box));
}

// A lane for each worker, in which tasks that overlap are stacked. Each task has the `output` of its stage.
export function timeline(tasks, totalMs) {
  const lane = ([worker, own]) => {
    const ends = [];
    const bars = own.sort((a, b) => a.start_ms - b.start_ms).map((task) => {
      const free = ends.findIndex((end) => end <= task.start_ms);
      const row = free < 0 ? ends.length : free;
      ends[row] = task.start_ms + task.duration_ms;
      return html("span", {
        class: tone(task.state === "stopped" ? task.state : task.output),
        title: `Stage ${task.stage}, ${task.state}: ${duration(task.duration_ms)}, ${rowCount(task.rows)}`,
        style: { top: `${row * 21}px`, left: percent(task.start_ms / totalMs), width: percent(task.duration_ms / totalMs) },
      }, task.duration_ms > totalMs / 15 ? `stage ${task.stage}` : "");
    });
    const track = html("div", { class: "track", style: { height: `${ends.length * 21 - 3}px` } }, bars);
    return html("div", { class: "lane" }, `Worker ${worker}`, track);
  };
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => html("span", {}, duration(share * totalMs)));
  const lanes = [...Map.groupBy(tasks, (task) => task.worker)].sort(([a], [b]) => a - b).map(lane);
  return [lanes, html("div", { class: "axis faint" }, ticks)];
}
