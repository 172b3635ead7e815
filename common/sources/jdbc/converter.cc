#include "common/sources/jdbc/converter.h"

#include "common/functions/coercion.h"

namespace hearth::jdbc {

StatusOr<Converter> Converter::Make(const std::vector<Type>& from, const Schema& to, const JdbcOptions& options,
                                    const EvalContext& context) {
  std::vector<ColumnId> ids;
  Exprs exprs;
  bool changes = false;
  for (size_t i = 0; i < to.size(); ++i) {
    ids.push_back(NewColumnId());
    exprs.push_back(MakeColumnRef({ids[i], to[i].name, from[i]}));
    const Type wanted = WithoutCharLengths(to[i].type);
    if (WithoutCharLengths(from[i]) == wanted) continue;
    HEARTH_ASSIGN_OR_RETURN(exprs[i], BindCast(exprs[i], wanted, EvalMode::kAnsi));
    changes = true;
  }
  Converter converter;
  if (!changes) return converter;
  converter.context_ = std::make_unique<EvalContext>(context);
  converter.context_->time_zone = options.server_zone.value_or(context.time_zone);
  HEARTH_ASSIGN_OR_RETURN(converter.evaluator_, Evaluator::Make(exprs, ids, *converter.context_));
  return converter;
}

StatusOr<Batch> Converter::Convert(Batch batch) {
  if (!evaluator_) return batch;
  HEARTH_ASSIGN_OR_RETURN(Columns columns, evaluator_->Evaluate(batch));
  return Batch{std::move(columns), batch.rows};
}

}  // namespace hearth::jdbc
