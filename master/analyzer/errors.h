#pragma once

#include "common/base/shared_errors.h"
#include "master/sql/ast.h"

namespace hearth::analysis {

constexpr ErrorClass AnalysisError(std::string_view name, std::string_view sql_state) {
  return {name, sql_state, ErrorKind::kAnalysis};
}

inline constexpr ErrorClass kUnresolvedWithSuggestion = AnalysisError("UNRESOLVED_COLUMN.WITH_SUGGESTION", "42703");
inline constexpr ErrorClass kAmbiguousReference = AnalysisError("AMBIGUOUS_REFERENCE", "42704");
inline constexpr ErrorClass kFieldNotFound = AnalysisError("FIELD_NOT_FOUND", "42704");
inline constexpr ErrorClass kNotExtractable = AnalysisError("INVALID_EXTRACT_BASE_FIELD_TYPE", "42000");
inline constexpr ErrorClass kWrongArgumentCount = AnalysisError("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "42605");
inline constexpr ErrorClass kUnexpectedInputType = AnalysisError("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "42K09");
inline constexpr ErrorClass kNonFoldableInput = AnalysisError("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "42K09");
inline constexpr ErrorClass kMisplacedExpression = AnalysisError("UNSUPPORTED_EXPR_FOR_OPERATOR", "42K0E");
inline constexpr ErrorClass kInvalidStar = AnalysisError("INVALID_USAGE_OF_STAR_OR_REGEX", "42000");
inline constexpr ErrorClass kUnmatchedName = AnalysisError("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", "42703");
inline constexpr ErrorClass kFilterNotBoolean = AnalysisError("DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN", "42K09");

// Adds `position` to an error that has none yet, so the innermost one is reported.
Status AtPosition(const Status& status, ast::Position position);

// UNRESOLVED_COLUMN, with the nearest of `candidates`.
Status UnresolvedColumn(const ast::Name& name, const std::vector<ast::Name>& candidates);

// "`a`, `b`"
std::string QuoteAll(const std::vector<std::string>& names);

}  // namespace hearth::analysis
