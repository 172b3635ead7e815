#include "master/session/results.h"

#include <fnmatch.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/column/builder.h"
#include "master/sql/parser.h"

namespace hearth {

ResultTable MakeResult(std::string_view columns, const ResultRows& rows) {
  Schema schema = ParseSchema(columns).value();
  Batch batch = BatchFromRows(schema, rows);
  return {std::move(schema), std::move(batch)};
}

ResultRows RowsOf(const Batch& batch) {
  ResultRows rows(batch.rows);
  for (const ColumnPtr& column : batch.columns) {
    for (size_t row = 0; row < batch.rows; ++row) rows[row].push_back(column->ValueAt(row));
  }
  return rows;
}

Value TextValue(std::string_view text) { return Value::Text(text); }

Value TextOrNull(const std::optional<std::string>& text) { return text ? Value::Text(*text) : Value(); }

Value TextUnlessEmpty(std::string_view text) { return text.empty() ? Value() : TextValue(text); }
Value BooleanValue(bool value) { return Value::Integer(value); }

ResultRow TextRow(std::initializer_list<std::string_view> texts) {
  ResultRow row;
  for (const std::string_view text : texts) row.push_back(Value::Text(text));
  return row;
}

bool MatchesPattern(std::string_view name, const std::optional<std::string>& pattern) {
  if (!pattern) return true;
  for (const std::string_view choice : absl::StrSplit(absl::StripAsciiWhitespace(*pattern), '|')) {
    // Spark reads the rest as a regular expression, of which these are the common parts.
    const std::string glob = absl::StrReplaceAll(choice, {{".", "?"}});
    if (fnmatch(glob.c_str(), std::string(name).c_str(), FNM_CASEFOLD) == 0) return true;
  }
  return false;
}

}  // namespace hearth
