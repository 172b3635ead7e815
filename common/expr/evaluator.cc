#include "common/expr/evaluator.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "common/column/blend.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/expr/node.h"
#include "common/simd/kernels.h"

namespace hearth::eval {
namespace {

using Op = Node::Op;

// Some rows to compute: a batch, a dictionary's entries, or those rows of another frame that a branch needs.
class Frame {
 public:
  Frame(const Batch& batch, RowPosition position) : batch_(&batch), rows_(batch.rows), position_(position) {}
  // For nodes that depend on one input, which is `sole_input`.
  explicit Frame(ColumnPtr sole_input) : sole_input_(std::move(sole_input)), rows_(sole_input_->size) {}
  Frame(Frame& parent, const Selection& selection)
      : parent_(&parent), selection_(&selection), rows_(selection.count()), position_(parent.position_) {}

  StatusOr<ColumnPtr> Evaluate(Node& node) {
    if (node.op == Op::kLiteral) return node.literal = Slice(node.literal, 0, rows_);
    if (ColumnPtr known = Known(node)) return known;
    HEARTH_ASSIGN_OR_RETURN(ColumnPtr result, Compute(node));
    results_.emplace(&node, result);
    return result;
  }

 private:
  // Null if the node must be computed.
  ColumnPtr Known(const Node& node) {
    if (node.op == Op::kInput && !parent_) return Input(node.input);
    if (const auto found = results_.find(&node); found != results_.end()) return found->second;
    const ColumnPtr inherited = parent_ ? parent_->Known(node) : nullptr;
    return inherited ? results_[&node] = selection_->Apply(inherited) : nullptr;
  }

  // With all the rows of the outermost frame.
  const ColumnPtr& Input(int input) const {
    return parent_ ? parent_->Input(input) : batch_ ? batch_->columns[input] : sole_input_;
  }

  ColumnPtr Narrow(const ColumnPtr& outermost) const {
    return parent_ ? selection_->Apply(parent_->Narrow(outermost)) : outermost;
  }

  StatusOr<ColumnPtr> Compute(Node& node) {
    if (node.deterministic && node.input >= 0 && Input(node.input)->is_dictionary()) {
      if (ColumnPtr result = ComputeOnDictionary(node)) return result;
    }
    if (node.op == Op::kCall) return Call(node);
    if (node.op == Op::kAnd || node.op == Op::kOr) return Connective(node);
    if (node.blends) {
      // A row may fail a branch that it does not reach.
      if (StatusOr<ColumnPtr> result = ChooseAmongAll(node); result.ok()) return result;
      node.blends = false;
    }
    return Choose(node);
  }

  // Computes each entry once, when enough rows have shared the dictionary to pay for it. Null otherwise.
  ColumnPtr ComputeOnDictionary(Node& node) {
    const ColumnPtr& whole = Input(node.input);
    DictionaryMemo& memo = node.memo;
    if (memo.base != whole->base) memo = {.base = whole->base};
    memo.rows_seen += rows_;
    if (memo.failed || 2 * memo.rows_seen < memo.base->size) return nullptr;
    if (whole->nulls && !GivesNullForNull(node, whole)) return nullptr;
    if (!memo.results) {
      StatusOr<ColumnPtr> results = Frame(memo.base).Evaluate(node);
      memo.failed = !results.ok();
      if (memo.failed) return nullptr;
      memo.results = *std::move(results);
      if (node.type.Is(TypeId::kBoolean) && !memo.results->may_have_nulls()) {
        const Selection true_entries = Selection::Where(*memo.results);
        const Rows codes = true_entries.rows();
        memo.true_codes.emplace(
            *MakeNarrowIntegers(codes.size(), sizeof(RowIndex), Buffer::CopyOf(codes.data(), codes.size_bytes())));
      }
    }
    const ColumnPtr input = Narrow(whole);
    if (memo.true_codes) return MakeBooleans(rows_, memo.true_codes->Contains(input->codes), input->nulls);
    return AddNulls(MakeDictionary(memo.results, input->codes), input->nulls);
  }

  static bool GivesNullForNull(Node& node, const ColumnPtr& input) {
    if (!node.null_for_null) {
      const StatusOr<ColumnPtr> result = Frame(AddNulls(BlankRowLike(*input), Buffer::Filled(1, 1))).Evaluate(node);
      node.null_for_null = result.ok() && (*result)->IsNull(0);
    }
    return *node.null_for_null;
  }

  StatusOr<ColumnPtr> Call(Node& node) {
    absl::InlinedVector<ColumnPtr, 4> args;
    bool constant = node.deterministic;
    for (Node* arg : node.args) {
      HEARTH_ASSIGN_OR_RETURN(args.emplace_back(), Evaluate(*arg));
      constant &= args.back()->is_constant();
    }
    if (constant) {
      for (ColumnPtr& arg : args) arg = Slice(arg, 0, 1);
    }
    ColumnPtr result = node.narrow ? node.narrow(args) : nullptr;
    if (!result) {
      HEARTH_ASSIGN_OR_RETURN(result, node.kernel({args, constant ? 1 : rows_, position_}));
    }
    return constant ? RepeatRow(result, 0, rows_) : result;
  }

  StatusOr<ColumnPtr> EvaluateWithin(Node& node, const Selection& selection) {
    return selection.all() ? Evaluate(node) : Frame(*this, selection).Evaluate(node);
  }

  // AND and OR. `open` holds the rows that no term has decided yet.
  StatusOr<ColumnPtr> Connective(Node& node) {
    const bool is_and = node.op == Op::kAnd;
    Selection open(rows_);
    Buffer unknown;
    for (Node* term : node.args) {
      if (open.count() == 0) break;
      StatusOr<ColumnPtr> values;
      // A row that is already decided may make a term fail. Then it is tried again without such rows.
      if (term->cheap && open.dense()) term->cheap = (values = Evaluate(*term)).ok();
      const bool whole = values.ok();
      if (!whole) values = EvaluateWithin(*term, open);
      HEARTH_RETURN_IF_ERROR(values.status());
      Selection undecided = is_and ? Selection::Where(**values) : Selection::Where(**values).Complement();
      if ((*values)->may_have_nulls()) {
        const Selection nulls = Selection::FromMask(CombinedNulls({&*values, 1}), (*values)->size);
        Selection null_rows = whole ? Selection(rows_) : open;
        null_rows.Refine(nulls);
        unknown = Either(unknown, null_rows.mask());
        if (is_and) undecided = Selection::FromMask(Either(undecided.mask(), nulls.mask()), nulls.total());
      }
      whole ? open.Intersect(undecided) : open.Refine(undecided);
    }
    if (unknown) {
      Selection still_unknown = Selection::FromMask(unknown, rows_);
      still_unknown.Intersect(open);
      unknown = still_unknown.mask();
    }
    return MakeBooleans(rows_, is_and ? open.mask() : open.Complement().mask(), std::move(unknown));
  }

  static Buffer Either(const Buffer& a, const Buffer& b) {
    if (!a) return b;
    const size_t rows = std::min(a.size(), b.size());
    Buffer result = Buffer::Allocate(rows);
    Simd().combine_masks(MaskOp::kOr, a.data(), b.data(), rows, result.data());
    return result;
  }

  // CASE and COALESCE, by computing every branch for all rows.
  StatusOr<ColumnPtr> ChooseAmongAll(Node& node) {
    const bool is_case = node.op == Op::kCase;
    HEARTH_ASSIGN_OR_RETURN(ColumnPtr result, Evaluate(*node.args.back()));
    for (size_t i = node.args.size() - 1; i > 0; i -= 1 + is_case) {
      HEARTH_ASSIGN_OR_RETURN(const ColumnPtr values, Evaluate(*node.args[i - 1]));
      if (is_case) {
        HEARTH_ASSIGN_OR_RETURN(const ColumnPtr condition, Evaluate(*node.args[i - 2]));
        result = Blend(Selection::Where(*condition), values, result);
      } else {
        const Buffer nulls = CombinedNulls({&values, 1});
        result = nulls ? Blend(Selection::FromMask(nulls, rows_), result, values) : values;
      }
    }
    return result;
  }

  // CASE and COALESCE. Each branch sees only the rows that reach it.
  StatusOr<ColumnPtr> Choose(Node& node) {
    Selection open(rows_);
    Columns parts;
    Array<RowIndex> source(rows_);
    size_t placed = 0;
    for (size_t i = 0; i < node.args.size() && open.count() > 0; ++i) {
      HEARTH_ASSIGN_OR_RETURN(ColumnPtr values, EvaluateWithin(*node.args[i], open));
      const bool is_last = i + 1 == node.args.size();
      const bool is_condition = node.op == Op::kCase && !is_last;
      Selection taken = is_condition ? Selection::Where(*values) : Selection(open.count());
      if (!is_condition && !is_last && values->may_have_nulls()) {
        taken = Selection::FromMask(CombinedNulls({&values, 1}), open.count()).Complement();
      }
      i += is_condition;
      if (taken.count() == 0) continue;
      Selection rows = open;
      rows.Refine(taken);
      if (is_condition) {
        HEARTH_ASSIGN_OR_RETURN(values, EvaluateWithin(*node.args[i], rows));
      } else {
        values = taken.Apply(values);
      }
      if (rows.all()) return values;
      const size_t step = !values->is_constant();
      parts.push_back(step ? values : values->base);
      size_t next = placed;
      for (const RowIndex row : rows.rows()) source[row] = std::exchange(next, next + step);
      placed += parts.back()->size;
      open.Refine(taken.Complement());
    }
    return Take(Concatenate(parts), source);
  }

  const Batch* batch_ = nullptr;
  ColumnPtr sole_input_;
  Frame* parent_ = nullptr;
  const Selection* selection_ = nullptr;
  size_t rows_;
  RowPosition position_;
  absl::flat_hash_map<const Node*, ColumnPtr> results_;
};

class ProgramEvaluator : public Evaluator {
 public:
  Program& program() { return program_; }

  StatusOr<Columns> Evaluate(const Batch& batch, RowPosition position) override {
    Frame frame(batch, position);
    Columns columns;
    columns.reserve(program_.results.size());
    for (Node* node : program_.results) {
      if (batch.rows == 0) {
        columns.push_back(MakeConstant(node->type, {}, 0));
      } else {
        HEARTH_ASSIGN_OR_RETURN(columns.emplace_back(), frame.Evaluate(*node));
      }
    }
    return columns;
  }

 private:
  Program program_;
};

}  // namespace
}  // namespace hearth::eval

namespace hearth {

StatusOr<std::unique_ptr<Evaluator>> Evaluator::Make(const Exprs& exprs, std::span<const ColumnId> input,
                                                     const EvalContext& context) {
  auto evaluator = std::make_unique<eval::ProgramEvaluator>();
  HEARTH_RETURN_IF_ERROR(eval::Compile(exprs, input, context, evaluator->program()));
  return evaluator;
}

StatusOr<Value> EvaluateConstant(const ExprPtr& expr, const EvalContext& context) {
  if (expr->is_literal()) return expr->value;
  HEARTH_ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Make({expr}, {}, context));
  HEARTH_ASSIGN_OR_RETURN(const Columns columns, evaluator->Evaluate(Batch{.rows = 1}));
  return columns[0]->ValueAt(0);
}

}  // namespace hearth
