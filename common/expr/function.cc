#include "common/expr/function.h"

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/base/nearest.h"

namespace hearth {
namespace {

constexpr ErrorClass kUnresolvedRoutine{"UNRESOLVED_ROUTINE", "42883", ErrorKind::kAnalysis};

}  // namespace

void FunctionRegistry::Add(std::string name, Function function, FunctionDoc doc) {
  if (!doc.doc.empty()) function.doc = doc;
  const auto [entry, is_new] = functions_.emplace(std::move(name), std::move(function));
  CHECK(is_new) << entry->first << " is registered twice";
}

void FunctionRegistry::AddAlias(std::string alias, std::string_view name) {
  const Function* function = Find(name);
  CHECK(function != nullptr) << name << " is not registered";
  Add(std::move(alias), *function);
}

const Function* FunctionRegistry::Find(std::string_view name) const {
  const auto found = functions_.find(absl::AsciiStrToLower(name));
  return found == functions_.end() ? nullptr : &found->second;
}

StatusOr<ExprPtr> FunctionRegistry::Bind(std::string_view name, Exprs args, const EvalContext& context) const {
  if (const Function* function = Find(name); function && function->bind)
    return function->bind(std::move(args), context);
  std::vector<std::string> names;
  for (const auto& [known, function] : functions_) {
    if (function.bind && absl::ascii_isalpha(known[0])) names.push_back(known);
  }
  return SqlError(kUnresolvedRoutine, "Cannot resolve routine `{}`. Did you mean one of the following? [`{}`].", name,
                  absl::StrJoin(NearestNames(name, names, 3), "`, `"));
}

}  // namespace hearth
