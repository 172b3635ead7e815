#include "master/analyzer/errors.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "absl/strings/str_join.h"
#include "common/base/nearest.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kUnresolvedWithoutSuggestion = AnalysisError("UNRESOLVED_COLUMN.WITHOUT_SUGGESTION", "42703");
constexpr size_t kSuggestions = 5;

}  // namespace

Status AtPosition(const Status& status, ast::Position position) {
  constexpr std::string_view kHasPosition = "hearth/has-position";
  if (status.ok() || position.line == 0 || status.GetPayload(kHasPosition)) return status;
  Status placed = AppendToMessage(status, absl::StrCat(" (line ", position.line, ", pos ", position.column, ")"));
  placed.SetPayload(kHasPosition, absl::Cord());
  return placed;
}

Status UnresolvedColumn(const ast::Name& name, const std::vector<ast::Name>& candidates) {
  if (candidates.empty()) {
    return SqlError(kUnresolvedWithoutSuggestion, "No column is named {}.", ast::QuoteName(name));
  }
  const std::string wanted = ast::QuoteName(name);
  std::vector<std::string> spellings;
  for (const ast::Name& candidate : candidates) {
    const size_t parts = std::min(name.size(), candidate.size());
    std::string spelling = ast::QuoteName(ast::Name(candidate.end() - parts, candidate.end()));
    if (std::ranges::find(spellings, spelling) == spellings.end()) spellings.push_back(std::move(spelling));
  }
  return SqlError(kUnresolvedWithSuggestion, "No column is named {}. The nearest names are {}.", wanted,
                  absl::StrJoin(NearestNames(wanted, spellings, kSuggestions), ", "));
}

std::string QuoteAll(const std::vector<std::string>& names) {
  return absl::StrJoin(names, ", ", [](std::string* out, const std::string& name) { *out += ast::QuoteName({name}); });
}

}  // namespace hearth::analysis
