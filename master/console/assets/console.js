// The pages. Each names the JSON that it shows, and is drawn again when that changes.
import {
  badge, bytes, card, clock, count, duration, facts, html, meter, note, stageGraph, sum, table, timeline,
} from "/widgets.js";

const REFRESH_MS = 1500;
const CHARTS = 4;
const RUNS_IN_A_CHART = 8;
const TRAFFIC = { Read: "source_bytes", Shuffled: "shuffled_bytes", Broadcast: "broadcast_bytes", Spilled: "spilled_bytes" };

const textOf = (query) => query.text ?? (query.tables.length ? `DataFrame over ${query.tables.join(", ")}` : "DataFrame");
const queryLink = (id, attributes, ...children) => html("a", { href: `#/queries/${id}`, ...attributes }, children);
const ratio = (row) => (row.stored_bytes ? `${(row.raw_bytes / row.stored_bytes).toFixed(1)}×` : "–");
const countColumn = (title, column) => [title, (row) => count(row[column]), "number"];
const bytesColumn = (title, column) => [title, (row) => bytes(row[column]), "number"];

function cancelButton(query) {
  const cancel = async () => {
    await fetch(`/api/queries/${query.id}/cancel`, { method: "POST", headers: { "X-Hearth-Console": "1" } });
    await refresh();
  };
  return query.state === "running" && html("button", { onclick: cancel }, "Cancel");
}

function queryTable(queries) {
  return card(table(queries, [
    ["Id", (query) => queryLink(query.id, {}, query.id)],
    ["Query", (query) => queryLink(query.id, {}, html("code", { class: "clip" }, textOf(query))), "wide"],
    ["State", (query) => [badge(query.state), " ", cancelButton(query)]],
    ["Cache", (query) => (query.cache === "none" ? "" : badge(query.cache))],
    ["Time", (query) => duration(query.duration_ms), "number"],
    countColumn("Rows", "rows"),
    bytesColumn("Read", "source_bytes"),
    ["Started", (query) => clock(query.started_at), "number"],
  ]));
}

// Oldest first. A long series keeps its first run of each kind, so that the uncached one stays in sight.
function runsChart(all) {
  const firstOfKind = (run) => all.find((other) => other.cache === run.cache) === run;
  const runs = all.filter((run, index) => index >= all.length - RUNS_IN_A_CHART || firstOfKind(run));
  const longest = Math.max(...runs.map((run) => run.duration_ms));
  const bar = (run) => queryLink(run.id, { class: "run" },
    html("span", { class: "faint" }, `#${run.id}`), badge(run.cache), meter({ [run.cache]: run.duration_ms / longest }),
    html("span", { class: "number" }, duration(run.duration_ms)));
  return card(html("code", { class: "clip" }, textOf(runs.at(-1))), runs.map(bar));
}

function repeatedRuns(queries) {
  const finished = queries.filter((query) => query.state === "finished" && query.signature && query.cache !== "none");
  const groups = [...Map.groupBy(finished, (query) => query.signature).values()];
  return groups.filter((runs) => runs.length > 1).sort((a, b) => b.at(-1).id - a.at(-1).id);
}

function queriesPage(queries) {
  const running = queries.filter((query) => query.state === "running");
  const recent = queries.filter((query) => query.state !== "running").reverse();
  const charts = repeatedRuns(queries).slice(0, CHARTS).map(runsChart);
  return [
    html("h1", {}, "Queries"),
    running.length > 0 && [html("h2", {}, "Running"), queryTable(running)],
    charts.length > 0 && [html("h2", {}, "Runs of the same query"), html("div", { class: "grid" }, charts)],
    html("h2", {}, "Recent"),
    recent.length > 0 ? queryTable(recent) : card(note("No query has ended yet.")),
  ];
}

// Each line's measurements stand apart on the right, where a long line cannot push them out of sight.
function planLines(plan) {
  const line = (text) => {
    const [, operator, measured = ""] = text.match(/^(.*?)(?: \(((?:[^()]*; )?rows=[^()]*)\))?$/s);
    return html("div", { title: operator }, html("code", { class: "clip" }, operator), html("code", { class: "faint" }, measured));
  };
  return html("div", { class: "plan" }, plan.trimEnd().split("\n").map(line));
}

function runSection(query, { run, fills_cache, plan }) {
  const stages = query.stages.filter((stage) => stage.run === run);
  const tasksOf = (stage) => query.tasks.filter((task) => task.run === run && task.stage === stage.stage);
  const slowest = (stage) => duration(Math.max(0, ...tasksOf(stage).map((task) => task.duration_ms)));
  const purpose = fills_cache === null ? "" : ` that fill cache ${fills_cache}`;
  return stages.length > 0 && [
    html("h2", {}, `Stages${purpose}`),
    card(stageGraph(stages), table(stages, [
      ["Stage", (stage) => stage.stage],
      ["Output", (stage) => badge(stage.output)],
      countColumn("Tasks", "tasks"),
      countColumn("Rows", "rows"),
      ["Slowest task", slowest, "number"],
      ...Object.entries(TRAFFIC).map(([title, column]) => bytesColumn(title, column)),
      ["Skew", (stage) => `${stage.skew.toFixed(1)}×`, "number"],
    ])),
    plan !== null && card(planLines(plan)),
  ];
}

function queryPage(query, queries) {
  const outputOf = (task) => query.stages.find((stage) => stage.run === task.run && stage.stage === task.stage).output;
  const tasks = query.tasks.filter((task) => task.start_ms !== null).map((task) => ({ ...task, output: outputOf(task) }));
  const runs = repeatedRuns(queries).find(([first]) => first.signature === query.signature);
  return [
    html("h1", {}, `Query ${query.id}`, badge(query.state), cancelButton(query)),
    card(html("pre", { class: "wrap" }, textOf(query))),
    query.error !== null && card(html("pre", { class: "wrap error" }, query.error)),
    card(facts({
      Time: duration(query.duration_ms),
      Rows: count(query.rows),
      Cache: query.cache,
      ...Object.fromEntries(Object.entries(TRAFFIC).map(([title, column]) => [title, bytes(query[column])])),
      Session: query.session,
      Started: clock(query.started_at),
    })),
    tasks.length > 0 && [html("h2", {}, "Tasks"), card(timeline(tasks, query.duration_ms))],
    query.plans.map((run) => runSection(query, run)),
    runs ? [html("h2", {}, "Runs of this query"), runsChart(runs)] : null,
  ];
}

function cacheCard(cache, columns) {
  const title = html("h3", {}, cache.name ?? `DataFrame (cache ${cache.id})`, badge(cache.storage_level, "none"));
  if (!cache.filled) return card(title, note("The next query that reads it will fill it."));
  const largest = Math.max(1, ...columns.map((column) => column.raw_bytes));
  const encodings = (column) => Object.entries(column.encodings).map(([name, batches]) => `${name} (${batches})`);
  const share = (column) => meter({
    cache: column.stored_bytes / largest,
    raw: Math.max(0, column.raw_bytes - column.stored_bytes) / largest,
  });
  return card(
    title,
    facts({
      Rows: count(cache.rows), Raw: bytes(cache.raw_bytes), Stored: bytes(cache.stored_bytes), Ratio: ratio(cache),
      Hits: count(cache.hits), "On disk": bytes(cache.disk_bytes), Filled: clock(cache.filled_at),
    }),
    table(cache.workers, [
      ["Worker", (part) => part.worker], countColumn("Partitions", "partitions"), countColumn("Rows", "rows"),
      countColumn("Batches", "batches"), bytesColumn("In memory", "memory_bytes"), bytesColumn("On disk", "disk_bytes"),
    ]),
    table(columns, [
      ["Column", (column) => column.column], ["Type", (column) => html("code", {}, column.type)],
      ["Encoding (batches)", (column) => encodings(column).join(", ")], bytesColumn("Raw", "raw_bytes"),
      ["Stored", (column) => (column.stored_bytes ? bytes(column.stored_bytes) : "0 B"), "number"],
      ["Ratio", ratio, "number"], ["Stored, of raw", share],
    ]));
}

function storagePage(caches, columns) {
  return [
    html("h1", {}, "Storage"),
    caches.map((cache) => cacheCard(cache, columns.filter((column) => column.id === cache.id))),
    caches.length === 0 && card(note("Nothing is cached. Try CACHE TABLE name.")),
  ];
}

function clusterPage(workers, sessions) {
  const alive = workers.filter((worker) => worker.state !== "lost");
  const memory = (worker) => meter({
    cache: worker.cache_memory_bytes / worker.memory_limit,
    queries: worker.query_memory_bytes / worker.memory_limit,
  });
  const settings = (session) => Object.entries(session.settings).map(([key, value]) => `${key} = ${value}`).join("\n");
  return [
    html("h1", {}, "Cluster"),
    card(facts({
      Workers: alive.length, Lost: workers.length - alive.length, Cores: sum(alive, "cores"),
      Memory: bytes(sum(alive, "memory_limit")), Cache: bytes(sum(alive, "cache_memory_bytes")),
      Queries: bytes(sum(alive, "query_memory_bytes")), Sessions: sessions.length,
    })),
    html("h2", {}, "Workers"),
    card(table(workers, [
      ["Id", (worker) => worker.id], ["State", (worker) => badge(worker.state)], ["Address", (worker) => worker.address],
      countColumn("Cores", "cores"), countColumn("Tasks", "running_tasks"), ["Memory", memory],
      bytesColumn(badge("Cache", "cache"), "cache_memory_bytes"), bytesColumn(badge("Queries", "queries"), "query_memory_bytes"),
      bytesColumn("Limit", "memory_limit"), bytesColumn("Cache on disk", "cache_disk_bytes"),
    ])),
    html("h2", {}, "Sessions"),
    card(sessions.length === 0 ? note("No session is open.") : table(sessions, [
      ["Id", (session) => session.id], ["Started", (session) => clock(session.started_at)],
      ["Settings", (session) => html("pre", { class: "wrap" }, settings(session))],
    ])),
  ];
}

function advisorPage(advice) {
  const finding = ({ kind, subject, evidence, statement, query_id }) => card(
    html("h3", {}, badge(kind.replaceAll("_", " "), "advice"), subject),
    html("p", {}, evidence, " ", query_id !== null && queryLink(query_id, {}, `See query ${query_id}`)),
    statement !== null && html("pre", { class: "wrap statement" }, statement));
  return [
    html("h1", {}, "Advisor"),
    advice.length > 0 ? advice.map(finding) : card(note("The recent queries give no reason to change anything.")),
  ];
}

function currentPage() {
  const [, section, id] = location.hash.split("/");
  if (section === "storage") return { section, paths: ["cached_tables", "cached_columns"], draw: storagePage };
  if (section === "cluster") return { section, paths: ["workers", "sessions"], draw: clusterPage };
  if (section === "advisor") return { section, paths: ["advice"], draw: advisorPage };
  if (/^\d+$/.test(id)) return { section: "queries", paths: [`queries/${id}`, "queries"], draw: queryPage };
  return { section: "queries", paths: ["queries"], draw: queriesPage };
}

async function load(path) {
  const response = await fetch(`/api/${path}`).catch(() => Promise.reject(new Error("The master does not answer.")));
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

let shown = "";
let pressed = false;

async function refresh() {
  const [hash, page] = [location.hash, currentPage()];
  const trouble = document.getElementById("trouble");
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${page.section}` ? "page" : null;
  try {
    const texts = await Promise.all(page.paths.map(load));
    trouble.hidden = true;
    // Drawing between press and release would swallow the click.
    if (hash !== location.hash || shown === texts.join() || pressed) return;
    shown = texts.join();
    document.querySelector("main").replaceWith(html("main", {}, page.draw(...texts.map((text) => JSON.parse(text)))));
  } catch (error) {
    trouble.textContent = error.message;
    trouble.hidden = false;
  }
}

async function keepFresh() {
  if (!shown || (!document.hidden && getSelection().isCollapsed)) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

// The cookie has taken the token's place, so that can leave the address bar.
history.replaceState(null, "", `/${location.hash}`);
addEventListener("pointerdown", (event) => (pressed = event.button === 0));
for (const release of ["pointerup", "pointercancel"]) addEventListener(release, () => (pressed = false));
addEventListener("hashchange", () => {
  shown = "";
  document.querySelector("main").replaceChildren();
  refresh();
});
keepFresh();
