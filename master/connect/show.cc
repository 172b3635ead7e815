#include "master/connect/show.h"

#include <utf8proc.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/functions/text/values.h"

namespace hearth::connect {
namespace {

using Line = std::vector<std::string>;

constexpr size_t kMinWidth = 3;

// Where the character after the first `count` begins.
size_t EndOfCharacters(std::string_view text, size_t count) {
  for (size_t i = 0; i < text.size(); ++i) {
    if ((text[i] & 0xC0) != 0x80 && count-- == 0) return i;
  }
  return text.size();
}

std::string EscapeBreaks(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"\n", "\\n"}, {"\r", "\\r"}, {"\t", "\\t"}, {"\f", "\\f"}, {"\b", "\\b"}, {"\v", "\\v"}, {"\a", "\\a"}});
}

std::string Truncate(std::string text, int limit) {
  if (limit <= 0 || EndOfCharacters(text, limit) == text.size()) return text;
  if (limit < 4) return text.substr(0, EndOfCharacters(text, limit));
  return text.substr(0, EndOfCharacters(text, limit - 3)) + "...";
}

// The names, then the rows.
std::vector<Line> Cells(const Schema& schema, const Batch& rows, const ShowOptions& options) {
  std::vector<Line> lines(1 + std::min(rows.rows, options.max_rows));
  for (size_t column = 0; column < schema.size(); ++column) {
    lines[0].push_back(EscapeBreaks(schema[column].name));
    for (size_t row = 0; row + 1 < lines.size(); ++row) {
      std::string text;
      AppendValueText(*rows.columns[column], row, schema[column].type, options.zone, TextStyle::kShow, text);
      lines[row + 1].push_back(Truncate(EscapeBreaks(text), options.truncate));
    }
  }
  return lines;
}

size_t Widest(const Line& line, size_t width) {
  for (const std::string& cell : line) width = std::max(width, DisplayWidth(cell));
  return width;
}

std::string Footer(const Batch& rows, const ShowOptions& options) {
  if (rows.rows <= options.max_rows) return "";
  return absl::StrCat("only showing top ", options.max_rows, options.max_rows == 1 ? " row" : " rows");
}

}  // namespace

size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    if (absl::ascii_isascii(text[0])) {
      ++width;
      text.remove_prefix(1);
      continue;
    }
    utf8proc_int32_t code_point = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), text.size(), &code_point);
    width += length > 1 ? utf8proc_charwidth(code_point) : 1;
    text.remove_prefix(length > 0 ? length : 1);
  }
  return width;
}

void AppendPadded(std::string_view text, size_t width, bool align_right, std::string& out) {
  const size_t padding = width - std::min(width, DisplayWidth(text));
  if (align_right) out.append(padding, ' ');
  out += text;
  if (!align_right) out.append(padding, ' ');
}

std::string ShowTable(const Schema& schema, const Batch& rows, const ShowOptions& options) {
  const std::vector<Line> lines = Cells(schema, rows, options);
  std::vector<size_t> widths(schema.size(), kMinWidth);
  for (const Line& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], DisplayWidth(line[i]));
  }
  std::string rule = schema.empty() ? "++" : "+";
  for (const size_t width : widths) rule.append(width, '-') += '+';
  rule += '\n';

  std::string out = rule;
  for (const Line& line : lines) {
    out += schema.empty() ? "||" : "|";
    for (size_t i = 0; i < line.size(); ++i) {
      AppendPadded(line[i], widths[i], options.truncate > 0, out);
      out += '|';
    }
    out += '\n';
    if (&line == lines.data()) out += rule;
  }
  return out + rule + Footer(rows, options);
}

std::string ShowVertical(const Schema& schema, const Batch& rows, const ShowOptions& options) {
  if (rows.rows == 0) return "(0 rows)";
  const std::vector<Line> lines = Cells(schema, rows, options);
  const size_t name_width = Widest(lines[0], kMinWidth);
  size_t value_width = kMinWidth;
  for (size_t row = 1; row < lines.size(); ++row) value_width = Widest(lines[row], value_width);

  std::string out;
  for (size_t row = 1; row < lines.size(); ++row) {
    std::string title = absl::StrCat("-RECORD ", row - 1);
    title.resize(std::max(title.size(), name_width + value_width + 5), '-');
    absl::StrAppend(&out, title, "\n");
    for (size_t i = 0; i < schema.size(); ++i) {
      AppendPadded(lines[0][i], name_width, false, out += ' ');
      AppendPadded(lines[row][i], value_width, false, out += " | ");
      out += " \n";
    }
  }
  return out + Footer(rows, options);
}

std::string ShowHtml(const Schema& schema, const Batch& rows, const ShowOptions& options) {
  std::string out = "<table border='1'>\n";
  std::string_view tag = "th";
  for (const Line& line : Cells(schema, rows, options)) {
    out += "<tr>";
    for (const std::string& cell : line) {
      const std::string text =
          absl::StrReplaceAll(cell, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
      absl::StrAppend(&out, "<", tag, ">", text, "</", tag, ">");
    }
    out += "</tr>\n";
    tag = "td";
  }
  const std::string footer = Footer(rows, options);
  return absl::StrCat(out, "</table>\n", footer, footer.empty() ? "" : "\n");
}

}  // namespace hearth::connect
