#include "master/analyzer/windows.h"

#include <algorithm>

#include "common/functions/coercion.h"
#include "master/analyzer/errors.h"

namespace hearth::analysis {
namespace {

using EdgeKind = ast::FrameBound::Kind;

constexpr ErrorClass kInvalidOrdering = AnalysisError("DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "42K09");
constexpr ErrorClass kNotOrdered = AnalysisError("WINDOW_FUNCTION_FRAME_NOT_ORDERED", "42601");
constexpr ErrorClass kFrameMismatch = AnalysisError("WINDOW_FUNCTION_AND_FRAME_MISMATCH", "42K0E");
constexpr ErrorClass kRangeWithoutOrder = AnalysisError("DATATYPE_MISMATCH.RANGE_FRAME_WITHOUT_ORDER", "42K09");
constexpr ErrorClass kRangeMultiOrder = AnalysisError("DATATYPE_MISMATCH.RANGE_FRAME_MULTI_ORDER", "42K09");
constexpr ErrorClass kRangeType = AnalysisError("DATATYPE_MISMATCH.RANGE_FRAME_INVALID_TYPE", "42K09");
constexpr ErrorClass kOffsetType = AnalysisError("DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE", "42K09");
constexpr ErrorClass kOffsetNotConstant =
    AnalysisError("DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_WITHOUT_FOLDABLE", "42K09");
constexpr ErrorClass kInvalidBound = AnalysisError("DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_INVALID_BOUND", "42K09");
constexpr ErrorClass kBoundsReversed =
    AnalysisError("DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_WRONG_COMPARISON", "42K09");

bool IsInterval(const Type& type) {
  return type.Is(TypeId::kYearMonthInterval) || type.Is(TypeId::kDayTimeInterval) || type.Is(TypeId::kCalendarInterval);
}

bool IsRangeOffsetFor(const Type& key, const Type& offset) {
  if (key.Is(TypeId::kDate)) {
    return offset.IsIntegral() || offset.Is(TypeId::kYearMonthInterval) ||
           (offset.Is(TypeId::kDayTimeInterval) && offset.end_unit() == IntervalUnit::kDay);
  }
  if (key.Is(TypeId::kTimestamp) || key.Is(TypeId::kTimestampNtz)) return IsInterval(offset);
  return key.IsNumeric() ? offset.IsNumeric() || offset.Is(TypeId::kString) : IsInterval(key) && offset.Is(key.id());
}

// The distance from the current row, as a literal that is negative for PRECEDING.
StatusOr<ExprPtr> SignedOffset(const BoundWindow::Edge& edge, const BoundWindow& window, const Environment& env) {
  if (!IsConstant(*edge.offset)) return SqlError(kOffsetNotConstant, "A frame's bound must be a constant.");
  Type type = edge.offset->type;
  if (!window.frame->range) {
    if (!type.IsIntegral()) return SqlError(kOffsetType, "ROWS counts in integers, not in {}.", type.ToSql());
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr rows, env.Fold(edge.offset));
    if (!Range{rows->value.integer(), rows->value.integer()}.FitsIn<int32_t>())
      return SqlError(kOffsetType, "ROWS cannot count beyond the range of INT.");
    type = TypeId::kLong;
  } else {
    if (window.order_by.size() > 1) return SqlError(kRangeMultiOrder, "RANGE with an offset needs one sort key.");
    const Type& key = window.order_by[0].expr->type;
    if (!IsRangeOffsetFor(key, type)) {
      const bool is_time = key.Is(TypeId::kDate) || key.Is(TypeId::kTimestamp) || key.Is(TypeId::kTimestampNtz);
      return SqlError(is_time || key.IsNumeric() ? kRangeType : kOffsetType,
                      "RANGE over {} cannot have an offset of type {}.", key.ToSql(), type.ToSql());
    }
    if (key.IsNumeric()) type = key;
    if (key.Is(TypeId::kDate) && type.IsIntegral()) type = TypeId::kInt;
  }
  const StatusOr<ExprPtr> distance = env.Cast(edge.offset, type);
  HEARTH_ASSIGN_OR_RETURN(ExprPtr offset,
                          env.Fold(edge.kind == EdgeKind::kPreceding ? env.Call("negative", {distance}) : distance));
  if (offset->value.is_null()) return SqlError(kOffsetType, "A frame's bound cannot be NULL.");
  return offset;
}

// The value of the sort key `offset` further along its order.
StatusOr<ExprPtr> KeyAt(const SortKey& key, const ExprPtr& offset, const Environment& env) {
  const Type& type = key.expr->type;
  if (type.IsExactNumeric() &&
      !(type.IsIntegral() && env.ansi())) {  // Wide enough not to overflow, and of the key's scale.
    return MakeCall(key.descending ? "subtract" : "add", Type::Decimal(Type::kMaxPrecision, type.scale()),
                    {key.expr, offset}, key.expr->nullable);
  }
  const StatusOr<ExprPtr> moved = env.Call(key.descending ? "-" : "+", {key.expr, offset});
  return IsInterval(type) ? moved : env.Cast(moved, type);
}

Status BindFrame(const BoundWindow& window, const Environment& env, WindowCall& call) {
  if (!window.frame) {
    call.range_frame = !window.order_by.empty();
    if (call.range_frame) call.end.kind = FrameBound::Kind::kCurrentRow;
    return OkStatus();
  }
  const BoundWindow::Frame& frame = *window.frame;
  if (frame.start.kind == EdgeKind::kUnboundedFollowing || frame.end.kind == EdgeKind::kUnboundedPreceding) {
    return SqlError(kInvalidBound, "A frame cannot start at UNBOUNDED FOLLOWING or end at UNBOUNDED PRECEDING.");
  }
  const bool whole =
      frame.start.kind == EdgeKind::kUnboundedPreceding && frame.end.kind == EdgeKind::kUnboundedFollowing;
  call.range_frame = frame.range && !whole;
  if (call.range_frame && window.order_by.empty()) return SqlError(kRangeWithoutOrder, "RANGE needs an ORDER BY.");
  Exprs offsets;
  for (const auto& [edge, bound] : {std::pair(&frame.start, &call.start), std::pair(&frame.end, &call.end)}) {
    if (edge->kind == EdgeKind::kCurrentRow) bound->kind = FrameBound::Kind::kCurrentRow;
    if (!edge->offset) continue;
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr offset, SignedOffset(*edge, window, env));
    offsets.push_back(offset);
    bound->kind = FrameBound::Kind::kOffset;
    HEARTH_ASSIGN_OR_RETURN(bound->offset, frame.range ? KeyAt(window.order_by[0], offset, env) : offset);
  }
  if (offsets.size() == 2 && offsets[0]->type.Is(offsets[1]->type.id()) &&
      !offsets[0]->type.Is(TypeId::kCalendarInterval) && offsets[1]->value < offsets[0]->value) {
    return SqlError(kBoundsReversed, "The frame ends before it starts.");
  }
  return OkStatus();
}

// All but nth_value have a frame of their own, which a query may only repeat.
Status CheckRankingWindow(const Expr& call, const BoundWindow& window) {
  if (window.order_by.empty()) return SqlError(kNotOrdered, "{}() needs a window with an ORDER BY.", call.name);
  if (!window.frame || call.name == "nth_value") return OkStatus();
  const BoundWindow::Frame& frame = *window.frame;
  if (call.name != "lag" && call.name != "lead" && frame.range == (call.name == "cume_dist") &&
      frame.start.kind == EdgeKind::kUnboundedPreceding && frame.end.kind == EdgeKind::kCurrentRow) {
    return OkStatus();
  }
  return SqlError(kFrameMismatch, "{}() cannot have this window frame.", call.name);
}

bool SameOrNull(const ExprPtr& a, const ExprPtr& b) { return a && b ? SameExpr(*a, *b) : a == b; }

bool SameKey(const SortKey& a, const SortKey& b) {
  return a.descending == b.descending && a.nulls_first == b.nulls_first && SameExpr(*a.expr, *b.expr);
}

bool SameCall(const WindowCall& a, const WindowCall& b) {
  return SameExpr(*a.call, *b.call) && a.range_frame == b.range_frame && a.start.kind == b.start.kind &&
         a.end.kind == b.end.kind && SameOrNull(a.start.offset, b.start.offset) &&
         SameOrNull(a.end.offset, b.end.offset);
}

}  // namespace

Status CheckOrderable(const Expr& key) {
  if (IsOrderable(key.type)) return OkStatus();
  return SqlError(kInvalidOrdering, "Values of type {} have no order.", key.type.ToSql());
}

StatusOr<ExprPtr> Windows::Add(const ExprPtr& call, const BoundWindow& window, bool ranking, const Environment& env) {
  for (const SortKey& key : window.order_by) HEARTH_RETURN_IF_ERROR(CheckOrderable(*key.expr));
  for (const ExprPtr& key : window.partition_by) HEARTH_RETURN_IF_ERROR(CheckOrderable(*key));
  WindowCall added{.attribute = {NewColumnId(), call->name, call->type, call->nullable}, .call = call};
  HEARTH_RETURN_IF_ERROR(BindFrame(window, env, added));
  if (ranking) HEARTH_RETURN_IF_ERROR(CheckRankingWindow(*call, window));
  Window& node = NodeFor(window, *call);
  std::vector<size_t>& alike = alike_[{&node - nodes_.data(), HashExpr(*call)}];
  for (const size_t known : alike) {
    if (SameCall(node.calls[known], added)) return MakeColumnRef(node.calls[known].attribute);
  }
  alike.push_back(node.calls.size());
  results_.insert(added.attribute.id);
  node.calls.push_back(std::move(added));
  return MakeColumnRef(node.calls.back().attribute);
}

bool Windows::IsReadBy(const Expr& expr) const {
  return !results_.empty() && AnyNode(expr, [&](const Expr& node) { return results_.contains(node.column); });
}

Window& Windows::NodeFor(const BoundWindow& window, const Expr& call) {
  const auto fits = [&](const Window& node) {
    return std::ranges::equal(node.partition_by, window.partition_by, SameOrNull) &&
           std::ranges::equal(node.order_by, window.order_by, SameKey);
  };
  const auto found = IsReadBy(call) ? nodes_.end() : std::ranges::find_if(nodes_, fits);
  return found != nodes_.end() ? *found : nodes_.emplace_back(window.partition_by, window.order_by);
}

}  // namespace hearth::analysis
