#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "common/column/builder.h"
#include "common/expr/node.h"
#include "common/expr/predicates.h"

namespace hearth::eval {
namespace {

using Op = Node::Op;

StatusOr<ColumnPtr> PartitionId(const KernelInput& input) {
  return MakeConstant(TypeId::kInt, Value::Integer(input.position.partition), input.rows);
}

// Where this is used, the executor makes `row` count within the partition.
StatusOr<ColumnPtr> IncreasingId(const KernelInput& input) {
  Array<int64_t> ids(input.rows);
  std::iota(ids.begin(), ids.end(), (int64_t{input.position.partition} << 33) + input.position.row);
  return MakeNarrowIntegers(input.rows, sizeof(int64_t), ids.Release());
}

StatusOr<ColumnPtr> CaptureColumns(const KernelInput& input) {
  return MakeStruct(input.rows, Columns(input.args.begin(), input.args.end()));
}

// x IN (a, b) as x = a OR x = b.
ExprPtr InAsComparisons(const Expr& in) {
  Exprs terms;
  for (size_t i = 1; i < in.args.size(); ++i) terms.push_back(MakePredicate("=", {in.args[0], in.args[i]}));
  return MakePredicate("or", std::move(terms));
}

class Compiler {
 public:
  Compiler(std::span<const ColumnId> input, const EvalContext& context, Program& program)
      : context_(context), program_(program) {
    positions_.reserve(input.size());
    for (size_t i = 0; i < input.size(); ++i) positions_.emplace(input[i], i);
  }

  StatusOr<Node*> Add(const ExprPtr& expr) {
    if (const auto known = nodes_.find(expr); known != nodes_.end()) return known->second;
    Node node{.type = expr->type, .deterministic = expr->deterministic};
    HEARTH_ASSIGN_OR_RETURN(const Exprs args, Define(*expr, node));
    for (const ExprPtr& arg : args) {
      HEARTH_ASSIGN_OR_RETURN(Node * child, Add(arg));
      node.args.push_back(child);
      node.deterministic &= child->deterministic;
      node.cheap &= child->cheap;
      if (child->input != Node::kNoInput && child->input != node.input) {
        node.input = node.input == Node::kNoInput ? child->input : Node::kManyInputs;
      }
    }
    if (node.op == Op::kCase || node.op == Op::kCoalesce) {
      constexpr size_t kMostBlended = 16;
      // The first argument is computed for all rows anyway.
      node.blends = node.type.storage() < Storage::kText && node.args.size() <= kMostBlended && node.deterministic &&
                    std::all_of(node.args.begin() + 1, node.args.end(), [](const Node* arg) { return arg->cheap; });
      node.cheap &= node.blends;
    }
    Node* added = &program_.nodes.emplace_back(std::move(node));
    if (added->deterministic) nodes_.emplace(expr, added);
    return added;
  }

 private:
  struct ExprHash {
    size_t operator()(const ExprPtr& expr) const { return HashExpr(*expr); }
  };
  struct ExprEqual {
    bool operator()(const ExprPtr& a, const ExprPtr& b) const { return SameExpr(*a, *b); }
  };

  // Fills in what the node does, and returns the arguments that it takes.
  StatusOr<Exprs> Define(const Expr& expr, Node& node) {
    Exprs captured;
    switch (expr.kind) {
      case ExprKind::kColumn:
        if (!positions_.contains(expr.column)) {
          return SqlError(kInternalError, "The plan does not produce the column {}#{}.", expr.name, expr.column);
        }
        node.op = Op::kInput;
        node.input = positions_[expr.column];
        return Exprs{};
      case ExprKind::kLiteral:
        node.op = Op::kLiteral;
        node.literal = MakeConstant(expr.type, expr.value, 1);
        return Exprs{};
      case ExprKind::kLambda:
        node.kernel = CaptureColumns;
        node.deterministic = IsDeterministic(expr);
        for (const Attribute& column : FreeColumns(expr)) captured.push_back(MakeColumnRef(column));
        return captured;
      case ExprKind::kCall:
        return DefineCall(expr, node);
      default:
        return SqlError(kUnsupportedFeature, "An aggregate or a subquery cannot be used here: {}.", expr.name);
    }
  }

  StatusOr<Exprs> DefineCall(const Expr& call, Node& node) {
    if (call.name == "and" || call.name == "or") {
      node.op = call.name == "and" ? Op::kAnd : Op::kOr;
    } else if (call.name == "case" || call.name == "coalesce") {
      node.op = call.name == "case" ? Op::kCase : Op::kCoalesce;
    } else if (call.name == "spark_partition_id" || call.name == "monotonically_increasing_id") {
      node.kernel = call.name == "spark_partition_id" ? PartitionId : IncreasingId;
      node.deterministic = false;
    } else if ((node.kernel = MakePredicateKernel(call))) {
      if (call.name == "in") return Exprs{call.args[0]};
    } else if (call.name == "in") {
      return DefineCall(*InAsComparisons(call), node);
    } else {
      const Function* function = context_.functions->Find(call.name);
      if (!function || !function->make_kernel) return SqlError(kInternalError, "`{}` has no kernel.", call.name);
      HEARTH_ASSIGN_OR_RETURN(node.kernel, function->make_kernel(call, context_));
      node.narrow = MakeNarrowKernel(call);
      node.cheap = node.narrow != nullptr;
    }
    return call.args;
  }

  const EvalContext& context_;
  Program& program_;
  absl::flat_hash_map<ColumnId, int> positions_;
  absl::flat_hash_map<ExprPtr, Node*, ExprHash, ExprEqual> nodes_;
};

}  // namespace

Status Compile(const Exprs& exprs, std::span<const ColumnId> input, const EvalContext& context, Program& program) {
  Compiler compiler(input, context, program);
  for (const ExprPtr& expr : exprs) {
    HEARTH_ASSIGN_OR_RETURN(program.results.emplace_back(), compiler.Add(expr));
  }
  return OkStatus();
}

}  // namespace hearth::eval
