#pragma once

#include "master/analyzer/block.h"
#include "master/analyzer/column_names.h"

namespace hearth::analysis {

// Where an expression stands, which decides what it may name and contain.
enum class Clause : uint8_t {
  kSelect,             // The input, then earlier items. Aggregates and windows.
  kGroupBy,            // The input, then the items.
  kHaving,             // The input, then the items. Aggregates.
  kSortOfAggregate,    // The items, then the input. Aggregates and windows.
  kFilterOfAggregate,  // The items, then the input. Aggregates.
  kSort,               // The input, then what projections below it dropped. Windows.
  kWhere,              // The input, then what projections below it dropped.
  kOther,              // The input alone.
};

// Turns the expressions of one clause into typed ones. Aggregates, window calls and generators go into `block`.
class Binder {
 public:
  Binder(const Environment& env, Block& block, Clause clause) : env_(env), block_(block), clause_(clause) {}

  StatusOr<ExprPtr> Bind(const ast::Expression& expression);
  // For WHERE, HAVING and ON.
  StatusOr<ExprPtr> BindCondition(const ast::Expression& expression, const ErrorClass& if_not_boolean);
  // With the name that it has as a result column. A star gives several values.
  StatusOr<NamedList> BindNamed(const ast::Expression& expression);
  StatusOr<NamedList> BindAllNamed(const ast::Expressions& expressions);
  // Adds `expression` to the block's items, as several if it is a star or a generator.
  Status AddItem(const ast::Expression& expression);
  StatusOr<Generator> BindGenerator(const ast::Name& function, const ast::Expressions& args, bool outer = false);

  // For a join's condition: where a DataFrame is used twice, its columns mean the use that is joined directly.
  void SetJoinSides(const Scope* left, const Scope* right) { join_sides_ = {left, right}; }
  // For HAVING: a name that is both an input column and an item means the item, outside aggregates.
  void PreferItems() { prefer_items_ = true; }
  bool met_name_of_input_and_item() const { return met_name_of_input_and_item_; }
  // The items that were named since the last call.
  std::vector<size_t> TakeItemsRead() { return std::exchange(items_read_, {}); }
  // Counts uses of input columns, aggregates and window calls.
  size_t input_reads() const { return input_reads_; }

 private:
  // What a name means. `value.expr` is null if it means nothing.
  struct Found {
    Named value;
    size_t parts = 0;  // How many parts of the name it took. The rest are fields.
  };
  // The expressions in which items cannot be read as columns, since they are computed before the items.
  enum class Within : uint8_t { kNothing, kAggregate, kWindowOrGenerator };

  // binder.cc
  StatusOr<ExprPtr> BindNode(const ast::Expression& expression);
  StatusOr<Named> BindOneNamed(const ast::Expression& expression);
  StatusOr<Exprs> BindAll(const ast::Expressions& expressions);
  StatusOr<ExprPtr> BindParameter(const ast::Expression& parameter);
  StatusOr<ExprPtr> BindExtract(const ast::Expression& extract);
  StatusOr<ExprPtr> BindSubquery(const ast::Expression& expression);

  // binder_names.cc
  StatusOr<Named> BindColumn(const ast::Expression& column);
  StatusOr<Found> FindAnywhere(const ast::Expression& column);
  StatusOr<Found> FindLocally(const ast::Expression& column);
  StatusOr<Found> FindInInput(const ast::Name& name);
  StatusOr<Found> FindMetadata(std::span<const std::string> qualifier);
  StatusOr<Found> FindInItems(const ast::Name& name);
  StatusOr<Found> FindInDataFrame(const ast::Expression& column);
  StatusOr<Named> ReadItem(size_t index);
  const Named* FindOrigin(ColumnId origin) const;
  Named ReadInput(const Named& column);
  Named ReadOuter(const Named& column);
  StatusOr<NamedList> ExpandStar(const ast::Expression& star);
  StatusOr<NamedList> ExpandQualifiedStar(const ast::Expression& star);
  bool IsRegex(const ast::Expression& column) const;
  StatusOr<NamedList> ExpandRegex(const ast::Name& name);
  bool sees_items() const { return clause_ <= Clause::kFilterOfAggregate; }
  bool sees_dropped_columns() const { return clause_ == Clause::kSort || clause_ == Clause::kWhere; }

  // binder_calls.cc
  StatusOr<ExprPtr> BindCall(const ast::Expression& call);
  StatusOr<ExprPtr> BindScalarCall(const ast::Expression& call, const std::string& name, const Function* function);
  StatusOr<Exprs> BindArguments(const ast::Expression& call, const std::string& name, const Function* function);
  StatusOr<ExprPtr> BindLambda(const ast::Expression& lambda, const Exprs& earlier_args, const Function* function);
  StatusOr<ExprPtr> BindInputFile(const ast::Expression& call, const std::string& name);
  StatusOr<ExprPtr> BindStruct(const ast::Expression& call);
  StatusOr<ExprPtr> BindTimeWindow(const ast::Expression& call);
  StatusOr<ExprPtr> BindGroupingCall(const ast::Expressions& args, bool is_id);
  StatusOr<ExprPtr> BindAggregateTree(const ast::Expression& call, const std::string& name, const Function& function);
  StatusOr<ExprPtr> BindAggregate(const ast::Expression& call, const std::string& name, const Function& function);
  StatusOr<ExprPtr> BindWindowCall(const ast::Expression& call, const std::string& name, const Function& function);
  StatusOr<const ast::WindowSpec*> FindWindow(const ast::WindowSpec& written) const;
  StatusOr<BoundWindow> BindWindow(const ast::WindowSpec& spec);
  StatusOr<std::vector<SortKey>> BindSortKeys(const std::vector<ast::SortOrder>& orders);
  Status CheckAggregatesAllowed(std::string_view function) const;

  const Environment& env_;
  Block& block_;
  const Clause clause_;
  std::array<const Scope*, 2> join_sides_{};
  bool prefer_items_ = false;
  bool met_name_of_input_and_item_ = false;
  Within within_ = Within::kNothing;
  Attributes lambda_variables_;
  std::vector<size_t> items_read_;
  size_t input_reads_ = 0;
  size_t outer_reads_ = 0;
  NameHints name_hints_;
  std::vector<std::string> read_by_subquery_;
};

// Binds an expression that has no input. It may still be random, or read an outer query.
StatusOr<ExprPtr> BindAlone(const ast::Expression& expression, const Environment& env);
// The same, as a literal. `what` names the expression in the error if it is not constant.
StatusOr<ExprPtr> BindConstant(const ast::Expression& expression, std::string_view what, const Environment& env);
// The name in IDENTIFIER(expression).
StatusOr<ast::Name> BindIdentifier(const ast::Expression& expression, const Environment& env);

}  // namespace hearth::analysis
