#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "common/plan/plan.h"
#include "master/sql/ast.h"

namespace hearth::analysis {

struct Block;

using Qualifier = std::shared_ptr<const ast::Name>;
using IdSet = absl::flat_hash_set<ColumnId>;

bool SameName(std::string_view a, std::string_view b, bool case_sensitive);

// A value with the names that users know it by. In a ColumnSet, `expr` is a column.
struct Named {
  ExprPtr expr;
  std::string name;
  Qualifier qualifier;
  // The column that this one merely passes on, or 0 for a computed value. Two with one origin are never ambiguous, and
  // a column taken from a DataFrame is found again by it.
  ColumnId origin = 0;

  ColumnId id() const { return expr->column; }
  const Type& type() const { return expr->type; }
  Attribute attribute() const { return {expr->column, name, expr->type, expr->nullable}; }
  // Whether its qualifier ends in `parts`.
  bool IsQualifiedBy(std::span<const std::string> parts, bool case_sensitive) const;
};
using NamedList = std::vector<Named>;

// A column that is its own origin.
Named ColumnOf(const Attribute& attribute, Qualifier qualifier = nullptr);
NamedList ColumnsOf(const Attributes& attributes);
Exprs ValuesOf(const NamedList& columns);

// Columns in order, to be found by name. Pointers into it last until the next Add.
class ColumnSet {
 public:
  using Matches = absl::InlinedVector<const Named*, 2>;
  struct Match {
    const Named* column = nullptr;
    size_t parts = 0;  // How many parts of the name it took. The rest are fields.
  };

  ColumnSet() = default;
  ColumnSet(NamedList columns) : columns_(std::move(columns)) {}

  void Add(Named column) { columns_.push_back(std::move(column)); }
  const NamedList& list() const { return columns_; }
  size_t size() const { return columns_.size(); }
  const Named& operator[](size_t index) const { return columns_[index]; }
  auto begin() const { return columns_.begin(); }
  auto end() const { return columns_.end(); }
  size_t IndexOf(const Named* column) const { return column - columns_.data(); }

  Matches WithName(std::string_view name, bool case_sensitive) const;
  const Named* WithOrigin(ColumnId origin) const;
  // The longest qualifier wins. Fails if two columns fit equally well.
  StatusOr<Match> Find(const ast::Name& name, bool case_sensitive, bool needs_qualifier = false) const;
  // The one column with this name, or an error.
  StatusOr<const Named*> Require(const std::string& name, bool case_sensitive) const;
  // With their qualifiers.
  std::vector<ast::Name> FullNames() const;

 private:
  NamedList columns_;
  // Positions by lower-case name, kept only for a wide set that is searched often.
  mutable absl::flat_hash_map<std::string, absl::InlinedVector<uint32_t, 2>> index_;
  mutable size_t indexed_ = 0;
  mutable size_t searches_ = 0;
};

struct Scope;
using ScopePtr = std::shared_ptr<const Scope>;

// A resolved relation, and what names mean above it.
struct Scope {
  PlanPtr plan;
  ColumnSet columns;                 // One for each column of `plan`.
  ColumnSet hidden;                  // Keys that a USING join left out. A qualified name still finds them.
  ScopePtr below;                    // The input of a projection, whose columns a sort or a filter may still use.
  std::shared_ptr<Block> aggregate;  // The SELECT that this is, if it aggregates: a sort may add aggregates to it.
};

// A new relation: nothing but the plan's own columns can be named.
ScopePtr ScopeOf(PlanPtr plan);
ScopePtr ScopeOf(PlanPtr plan, NamedList columns);
// For a `plan` that has all the columns of `input`, and perhaps more, which are dropped.
ScopePtr WithPlan(const ScopePtr& input, PlanPtr plan);

// Gives out the columns of one Project, in which no id may appear twice.
class Projection {
 public:
  // Returns the column that holds `value`. It keeps its id if it is only passed on.
  Named Add(const Named& value);
  Named AddAsNew(const Named& value);
  const std::vector<NamedExpr>& columns() const { return columns_; }

 private:
  std::vector<NamedExpr> columns_;
  IdSet passed_;
};

// Computes `values` from `plan`, which has the columns of `input`.
ScopePtr ProjectOnto(const ScopePtr& input, PlanPtr plan, const NamedList& values);
// The columns of `plan`, and then `more`.
PlanPtr Extend(const PlanPtr& plan, std::vector<NamedExpr> more);
// The inputs whose columns `plan` could pass on.
std::span<const PlanPtr> ExposableInputs(const Plan& plan);
// `plan`, changed so that it also yields `columns`, which projections in it had dropped.
PlanPtr Expose(PlanPtr plan, const std::vector<ColumnId>& columns);

}  // namespace hearth::analysis
