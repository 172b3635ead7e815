#include "common/plan/fingerprint.h"

#include <xxhash.h>

#include <algorithm>

#include "common/plan/fields.h"
#include "common/sources/source.h"

namespace hearth {
namespace {

Fingerprint Digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

template <typename T>
void AppendBytes(const T& value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

bool OnlyRenames(const Plan& plan) {
  const auto passes = [](const NamedExpr& column, const Attribute& input) {
    return column.expr->is_column() && column.expr->column == input.id;
  };
  const Project* project = plan.As<Project>();
  return plan.As<Hint>() || plan.As<Shared>() ||
         (project && std::ranges::equal(project->columns, plan.input()->output, passes));
}

}  // namespace

// Writes one node as bytes, with each column as its position among the node's inputs.
class Fingerprinter::NodeHasher {
 public:
  explicit NodeHasher(Fingerprinter& owner) : owner_(owner) {}

  Shape Hash(const Plan& plan) {
    Add(plan.node.index());
    Add(plan.inputs.size());
    for (const PlanPtr& input : plan.inputs) {
      Add(input);
      Define(input->output);
    }
    if (plan.inputs.empty()) Define(plan.output);
    std::visit([this](const auto& node) { Add(node); }, plan.node);
    return {Digest(bytes_), std::move(outer_)};
  }

 private:
  void Define(const Attributes& columns) {
    for (const Attribute& column : columns) positions_.try_emplace(column.id, defined_++);
  }

  void AddColumn(ColumnId id) {
    const auto [entry, is_new] = positions_.try_emplace(id, -1 - std::ssize(outer_));
    if (is_new) outer_.push_back(id);
    Add(entry->second);
  }

  void Add(const PlanPtr& plan) {
    if (!plan) return;
    const Shape shape = owner_.ShapeOf(plan);
    AppendBytes(shape.fingerprint, bytes_);
    for (const ColumnId id : shape.outer) AddColumn(id);
  }

  void Add(const ExprPtr& expr) {
    Add(expr ? static_cast<int>(expr->kind) : -1);
    if (!expr) return;
    if (expr->is_column()) return AddColumn(expr->column);
    if (!exprs_.contains(expr.get())) {
      const size_t start = bytes_.size();
      Define(expr->parameters);
      AddAll(expr->type, expr->mode, expr->name, expr->args, expr->value, expr->distinct, expr->ignore_nulls,
             expr->filter, expr->subquery);
      exprs_.emplace(expr.get(), Digest(std::string_view(bytes_).substr(start)));
      bytes_.resize(start);
    }
    AppendBytes(exprs_[expr.get()], bytes_);
  }

  void Add(const Type& type) {
    AddAll(type.id(), type.precision(), type.scale(), type.length(), type.is_char(), type.start_unit(), type.end_unit(),
           type.fields().size());
    for (const Field& field : type.fields()) AddAll(field.name, field.type);
  }

  void Add(const Value& value) {
    Add(value.kind());
    if (value.kind() == Value::Kind::kInteger) AppendBytes(value.integer(), bytes_);
    if (value.kind() == Value::Kind::kReal) AppendBytes(value.real(), bytes_);
    if (value.kind() == Value::Kind::kText) Add(value.text());
    if (value.kind() == Value::Kind::kList) Add(value.items());
  }

  void Add(const Batch& batch) {
    constexpr size_t kLongestRun = 1 << 16;
    Add(batch.rows);
    for (const ColumnPtr& column : batch.columns) {
      for (size_t row = 0; row < batch.rows; ++row) {
        Add(column->ValueAt(row));
        if (bytes_.size() > kLongestRun) bytes_ = Digest(bytes_).ToString();
      }
    }
  }

  void Add(const std::string& text) {
    Add(text.size());
    bytes_ += text;
  }
  void Add(const Attribute& attribute) { Add(attribute.type); }
  void Add(const SourcePtr& source) { Add(source ? source->Identity() : std::string()); }
  void Add(const CacheScan& scan) { AddAll(scan.cache, scan.fields); }

  template <typename T>
  void Add(const T& field) {
    if constexpr (IsScalar<T>) {
      AppendBytes(field, bytes_);
    } else if constexpr (IsVector<T>) {
      Add(field.size());
      for (const auto& item : field) Add(item);
    } else if constexpr (IsOptional<T>) {
      Add(field.has_value());
      if (field) Add(*field);
    } else {
      ForEachField(field, [this](const auto& member) { this->Add(member); });
    }
  }

  template <typename... Fields>
  void AddAll(const Fields&... fields) {
    (Add(fields), ...);
  }

  Fingerprinter& owner_;
  std::string bytes_;
  int64_t defined_ = 0;
  absl::flat_hash_map<ColumnId, int64_t> positions_;  // Negative for outer references.
  std::vector<ColumnId> outer_;
  absl::flat_hash_map<const Expr*, Fingerprint> exprs_;
};

std::string Fingerprint::ToString() const {
  return absl::StrCat(absl::Hex(high, absl::kZeroPad16), absl::Hex(low, absl::kZeroPad16));
}

Fingerprinter::Shape Fingerprinter::ShapeOf(const PlanPtr& plan) {
  if (const auto found = known_.find(plan); found != known_.end()) return found->second;
  Shape shape = OnlyRenames(*plan) ? ShapeOf(plan->input()) : NodeHasher(*this).Hash(*plan);
  known_.emplace(plan, shape);
  return shape;
}

Fingerprint Fingerprinter::Of(const PlanPtr& plan) {
  const Shape shape = ShapeOf(plan);
  if (shape.outer.empty()) return shape.fingerprint;
  std::string bytes = shape.fingerprint.ToString();
  for (const ColumnId id : shape.outer) AppendBytes(id, bytes);
  return Digest(bytes);
}

}  // namespace hearth
