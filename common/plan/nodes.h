#pragma once

#include <optional>

#include "common/column/column.h"
#include "common/expr/expr.h"

namespace hearth {

class Source;
struct Statistics;

// The nodes of a resolved plan. Within a plan each ColumnId is defined once, apart from below Shared nodes.

struct NamedExpr {
  Attribute attribute;  // A column that is only passed on keeps its id, whatever it is named.
  ExprPtr expr;
};

struct SortKey {
  ExprPtr expr;
  bool descending = false;
  bool nulls_first = true;
};

struct Scan {
  std::shared_ptr<const Source> source;  // Null on a worker.
  std::vector<int> fields;               // The position in the source of each of `output`.
  Attributes output;
  Exprs filters;  // Offered to the source. A Filter above still applies them.
  std::optional<int64_t> limit;
  int32_t input = 0;  // Which of its task's inputs this is. Set when stages are cut.
};

struct CacheScan {
  int64_t cache = 0;
  std::string name;  // Empty for the cache of a DataFrame.
  std::vector<int> fields;
  Attributes output;
  std::shared_ptr<const Statistics> statistics;  // For all the cache's fields. Null until filled, and on a worker.
  int32_t input = 0;
};

// Rows that earlier stages made.
struct StageInput {
  Attributes output;
  int32_t input = 0;
};

struct Values {
  Attributes output;
  Batch rows;
};

struct Filter {
  ExprPtr condition;
};

struct Project {
  std::vector<NamedExpr> columns;
};

// Yields each row once for each projection.
struct Expand {
  Attributes output;
  std::vector<Exprs> projections;
};

enum class JoinKind : uint8_t {
  kInner,
  kLeft,
  kRight,
  kFull,
  kSemi,    // Left rows that have a match.
  kAnti,    // Left rows that have none.
  kMark,    // Each left row once, with `mark` saying whether it has a match.
  kSingle,  // A left join that fails if a left row has two matches.
};

enum class JoinHint : uint8_t { kNone, kBroadcast, kShuffle };

struct JoinKey {
  ExprPtr left;
  ExprPtr right;  // Of the same type.
  bool nulls_equal = false;
};

// Rows match if all keys are equal and the condition is true. The right side may refer to the left (a lateral join)
// until the optimizer has run.
struct Join {
  JoinKind kind = JoinKind::kInner;
  std::vector<JoinKey> keys;  // Found by the optimizer.
  ExprPtr condition;          // May be null.
  Attribute mark;
  // For kMark, as IN needs: with no match the mark is NULL if, for some right row that matches otherwise, the first
  // key or, where there are no keys, the condition is NULL.
  bool null_aware = false;
  bool build_left = false;  // Which side is held in memory. Never the left for kSingle or with `null_aware`.
  JoinHint left_hint = JoinHint::kNone;
  JoinHint right_hint = JoinHint::kNone;
};

// Yields the keys and then the aggregates, each of which is one kAggregate. Without keys it yields exactly one row.
struct Aggregate {
  std::vector<NamedExpr> keys;
  std::vector<NamedExpr> aggregates;
  bool partial = false;  // A later Aggregate merges the results, so a group may be yielded more than once.
};

struct FrameBound {
  enum class Kind : uint8_t { kUnbounded, kCurrentRow, kOffset };
  Kind kind = Kind::kUnbounded;
  // In a ROWS frame, a BIGINT literal that is negative for PRECEDING. In a RANGE frame, the value of the one sort key
  // at the bound, computed from the current row and comparable in storage with that key.
  ExprPtr offset;
};

struct WindowCall {
  Attribute attribute;
  ExprPtr call;  // One kAggregate.
  bool range_frame = true;
  FrameBound start;
  FrameBound end;
};

// Yields its input's columns and then the calls.
struct Window {
  Exprs partition_by;
  std::vector<SortKey> order_by;
  std::vector<WindowCall> calls;
};

// Yields its input's columns, then `position` if set, then `element`, once for each element of `list`.
struct Generate {
  ExprPtr list;
  Attribute element;
  std::optional<Attribute> position;
  bool outer = false;  // An empty or NULL list yields one row of NULLs.
};

struct Sort {
  std::vector<SortKey> keys;
  bool global = true;            // Otherwise within each partition.
  std::optional<int64_t> limit;  // Only the first rows are kept.
};

struct Limit {
  std::optional<int64_t> count;
  int64_t offset = 0;
  bool from_end = false;  // The last `count` rows instead.
};

// All rows of all inputs, matched by position. The types already agree.
struct Union {
  Attributes output;
};

// Inside a task it regroups that task's rows, and moves none to another worker.
struct Repartition {
  enum class Kind : uint8_t { kHash, kRange, kRoundRobin, kCoalesce };
  Kind kind = Kind::kHash;
  std::vector<SortKey> keys;
  std::optional<int32_t> partitions;  // Absent: the planner chooses.
};

// Marks its input for the nearest join above. The optimizer moves it there.
struct Hint {
  JoinHint hint = JoinHint::kNone;
};

// One use of a subplan that runs once. Nodes with the same `id` have the same input, whose columns `output` renames
// by position.
struct Shared {
  int64_t id = 0;
  Attributes output;
};

}  // namespace hearth
