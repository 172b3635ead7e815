#include "master/connect/sql_frames.h"

#include "absl/hash/hash.h"
#include "common/expr/switches.h"
#include "master/session/resolver.h"

namespace hearth::connect {

bool SqlFrames::FirstOf(size_t key, bool exact_decimals) {
  constexpr size_t kFrames = 32;  // As many as Spark keeps plans.
  const std::lock_guard lock(mutex_);
  for (const auto& [known, first] : frames_) {
    if (known == key) return first;
  }
  frames_.emplace_back(key, exact_decimals);
  if (frames_.size() > kFrames) frames_.pop_front();
  return exact_decimals;
}

StatusOr<ast::RelationPtr> SqlFrames::Use(int64_t plan_id, std::string_view sql, RelationPtr query,
                                          const Request& request) {
  const bool exact = request.eval().Has(Switch::kExactDecimals);
  if (FirstOf(absl::HashOf(plan_id, sql), exact) == exact) return query;
  EvalContext eval = request.eval();
  eval.switches ^= uint64_t{1} << static_cast<int>(Switch::kExactDecimals);
  const Resolver resolver(request);
  const RepeatableSeeds seeds(request.session().SeedsOf(plan_id));
  const AnalysisContext now = resolver.context();
  HEARTH_ASSIGN_OR_RETURN(PlanPtr plan,
                          Analyze(*query, {resolver, now.settings, eval, now.cores, now.user, now.run, now.seeds_of}));
  return ast::MakeRelation(ast::Resolved{std::move(plan)});
}

}  // namespace hearth::connect
