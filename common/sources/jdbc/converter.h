#pragma once

#include "common/expr/evaluator.h"
#include "common/sources/jdbc/options.h"

namespace hearth::jdbc {

// Casts batches between the database's types and ours. A value that does not fit is an error.
class Converter {
 public:
  static StatusOr<Converter> Make(const std::vector<Type>& from, const Schema& to, const JdbcOptions& options,
                                  const EvalContext& context);
  StatusOr<Batch> Convert(Batch batch);

 private:
  std::unique_ptr<EvalContext> context_;
  std::unique_ptr<Evaluator> evaluator_;  // Null if nothing changes.
};

}  // namespace hearth::jdbc
