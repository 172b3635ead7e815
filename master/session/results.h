#pragma once

#include "master/session/session.h"

namespace hearth {

using ResultRow = std::vector<Value>;
using ResultRows = std::vector<ResultRow>;

// `columns` is DDL: "key STRING, value STRING".
ResultTable MakeResult(std::string_view columns, const ResultRows& rows);
ResultRows RowsOf(const Batch& batch);

Value TextValue(std::string_view text);
Value TextOrNull(const std::optional<std::string>& text);
Value TextUnlessEmpty(std::string_view text);
Value BooleanValue(bool value);
ResultRow TextRow(std::initializer_list<std::string_view> texts);

// Spark's patterns for listings: in any case, `*` stands for any text and `|` parts alternatives. None matches all.
bool MatchesPattern(std::string_view name, const std::optional<std::string>& pattern);

}  // namespace hearth
