#include "common/plan/plan.h"

namespace hearth {
namespace {

void AppendColumns(const Attributes& columns, bool made_nullable, Attributes& output) {
  for (const Attribute& column : columns) {
    output.push_back(column);
    output.back().nullable |= made_nullable;
  }
}

void AppendNamed(const std::vector<NamedExpr>& columns, Attributes& output) {
  output.reserve(output.size() + columns.size());
  for (const NamedExpr& column : columns) output.push_back(column.attribute);
}

Attributes JoinOutput(const Join& join, const Plans& inputs) {
  using enum JoinKind;
  Attributes output;
  AppendColumns(inputs[0]->output, join.kind == kRight || join.kind == kFull, output);
  if (join.kind == kMark) {
    output.push_back(join.mark);
  } else if (join.kind != kSemi && join.kind != kAnti) {
    AppendColumns(inputs[1]->output, join.kind != kInner && join.kind != kRight, output);
  }
  return output;
}

template <typename Node>
Attributes OutputOf(const Node& node, const Plans& inputs) {
  Attributes output;
  if constexpr (requires { node.output; }) {
    output = node.output;
  } else if constexpr (std::is_same_v<Node, Join>) {
    output = JoinOutput(node, inputs);
  } else if constexpr (std::is_same_v<Node, Project>) {
    AppendNamed(node.columns, output);
  } else if constexpr (std::is_same_v<Node, Aggregate>) {
    AppendNamed(node.keys, output);
    AppendNamed(node.aggregates, output);
  } else {
    output = inputs[0]->output;
    if constexpr (std::is_same_v<Node, Window>) {
      for (const WindowCall& call : node.calls) output.push_back(call.attribute);
    } else if constexpr (std::is_same_v<Node, Generate>) {
      if (node.position) output.push_back(*node.position);
      output.push_back(node.element);
    }
  }
  return output;
}

// Calls `visit` on every place in `node`, const or not, that may hold an expression.
template <typename Node, typename Visitor>
void ForEachSlot(Node& node, const Visitor& visit) {
  const auto all = [&](auto& items) {
    for (auto& item : items) ForEachSlot(item, visit);
  };
  if constexpr (std::is_same_v<std::remove_const_t<Node>, ExprPtr>) {
    if (node) visit(node);
  }
  if constexpr (std::is_same_v<std::remove_const_t<Node>, Exprs>) all(node);
  if constexpr (requires { node.expr; }) ForEachSlot(node.expr, visit);
  if constexpr (requires { node.list; }) ForEachSlot(node.list, visit);
  if constexpr (requires { node.filters; }) all(node.filters);
  if constexpr (requires { node.columns; }) all(node.columns);
  if constexpr (requires { node.projections; }) all(node.projections);
  if constexpr (requires { node.keys; }) all(node.keys);
  if constexpr (requires { node.aggregates; }) all(node.aggregates);
  if constexpr (requires { node.condition; }) ForEachSlot(node.condition, visit);
  if constexpr (requires { node.nulls_equal; }) {
    ForEachSlot(node.left, visit);
    ForEachSlot(node.right, visit);
  }
  if constexpr (requires { node.calls; }) {
    all(node.partition_by);
    all(node.order_by);
    all(node.calls);
  }
  if constexpr (requires { node.call; }) {
    ForEachSlot(node.call, visit);
    ForEachSlot(node.start.offset, visit);
    ForEachSlot(node.end.offset, visit);
  }
}

}  // namespace

PlanPtr MakePlan(PlanNode node, Plans inputs) {
  Attributes output = std::visit([&](const auto& held) { return OutputOf(held, inputs); }, node);
  return std::make_shared<const Plan>(std::move(node), std::move(inputs), std::move(output));
}

PlanPtr WithInputs(const PlanPtr& plan, Plans inputs) {
  return inputs == plan->inputs ? plan : MakePlan(plan->node, std::move(inputs));
}

Exprs ExprsOf(const Plan& plan) {
  Exprs exprs;
  std::visit([&](const auto& node) { ForEachSlot(node, [&](const ExprPtr& expr) { exprs.push_back(expr); }); },
             plan.node);
  return exprs;
}

PlanPtr MapExprs(const PlanPtr& plan, const std::function<ExprPtr(const ExprPtr&)>& rewrite) {
  // By position, since most of a wide node's expressions stay as they are.
  std::vector<std::pair<size_t, ExprPtr>> changes;
  size_t position = 0;
  const auto find_change = [&](const ExprPtr& expr) {
    if (ExprPtr rewritten = rewrite(expr); rewritten != expr) changes.emplace_back(position, std::move(rewritten));
    ++position;
  };
  std::visit([&](const auto& node) { ForEachSlot(node, find_change); }, plan->node);
  if (changes.empty()) return plan;
  PlanNode copy = plan->node;
  auto next = changes.begin();
  position = 0;
  const auto apply_change = [&](ExprPtr& expr) {
    if (next != changes.end() && next->first == position) expr = std::move(next++->second);
    ++position;
  };
  std::visit([&](auto& node) { ForEachSlot(node, apply_change); }, copy);
  return MakePlan(std::move(copy), plan->inputs);
}

std::vector<ColumnId> IdsOf(const Attributes& attributes) {
  std::vector<ColumnId> ids;
  ids.reserve(attributes.size());
  for (const Attribute& attribute : attributes) ids.push_back(attribute.id);
  return ids;
}

Schema SchemaOf(const Attributes& attributes) {
  Schema schema;
  for (const Attribute& attribute : attributes) schema.push_back({attribute.name, attribute.type, attribute.nullable});
  return schema;
}

Attributes AttributesOf(const Schema& schema) {
  Attributes attributes;
  for (const Field& field : schema) attributes.push_back({NewColumnId(), field.name, field.type, field.nullable});
  return attributes;
}

NamedExpr PassThrough(const Attribute& attribute) { return {attribute, MakeColumnRef(attribute)}; }

NamedExpr NameExpr(std::string name, ExprPtr expr) {
  Attribute attribute{NewColumnId(), std::move(name), expr->type, expr->nullable};
  return {std::move(attribute), std::move(expr)};
}

}  // namespace hearth
