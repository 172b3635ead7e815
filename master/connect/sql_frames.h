#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string_view>

#include "common/base/error.h"

namespace hearth {
class Request;
namespace ast {
struct Relation;
}
}  // namespace hearth

namespace hearth::connect {

// A client sends the text of spark.sql(...) again with every action. As in Spark, once such a frame has been used, its
// decimals keep their types though spark.sql.decimalOperations.allowPrecisionLoss changes. Thread-safe.
class SqlFrames {
 public:
  using RelationPtr = std::shared_ptr<const ast::Relation>;

  // `query`, which is `sql` parsed. It is analyzed here if its first use was under the other rule for decimals.
  StatusOr<RelationPtr> Use(int64_t plan_id, std::string_view sql, RelationPtr query, const Request& request);

 private:
  // What was given for `key` the first time.
  bool FirstOf(size_t key, bool exact_decimals);

  std::mutex mutex_;
  std::deque<std::pair<size_t, bool>> frames_;  // The oldest first.
};

}  // namespace hearth::connect
