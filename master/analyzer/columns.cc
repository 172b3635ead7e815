// DataFrame methods that rename, drop or repair columns.

#include <algorithm>

#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/fields.h"
#include "master/analyzer/relations.h"
#include "master/sql/parser.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kNameCount = AnalysisError("ASSIGNMENT_ARITY_MISMATCH", "42802");
constexpr ErrorClass kNullableColumn = AnalysisError("NULLABLE_COLUMN_OR_FIELD", "42000");
constexpr ErrorClass kColumnType = AnalysisError("INVALID_COLUMN_OR_FIELD_DATA_TYPE", "42000");

// fillna and replace touch only the columns that are of their value's kind.
bool IsSameKind(const Type& column, const Type& value) {
  return column.IsNumeric() ? value.IsNumeric() : column.Is(value.id());
}

StatusOr<ExprPtr> NanAsNull(const ExprPtr& value, const Environment& env) {
  return value->type.IsReal() ? env.Call("nanvl", {value, MakeLiteral(value->type, {})}) : value;
}

// Computes new values for some columns.
class ColumnEditor {
 public:
  explicit ColumnEditor(const ScopePtr& input) : input_(input), values_(input->columns.list()) {
    for (size_t i = 0; i < values_.size(); ++i) positions_[values_[i].id()] = i;
  }

  // Does nothing for a nested field.
  void Set(const Named& column, ExprPtr value) {
    const auto position = positions_.find(column.id());
    if (position != positions_.end()) values_[position->second] = {std::move(value), values_[position->second].name};
  }
  ScopePtr Finish() const { return ProjectOnto(input_, input_->plan, values_); }

 private:
  const ScopePtr& input_;
  NamedList values_;
  absl::flat_hash_map<ColumnId, size_t> positions_;
};

}  // namespace

StatusOr<NamedList> BindColumnNames(const ast::Identifiers& names, const ScopePtr& input, const Environment& env) {
  if (names.empty()) return input->columns.list();
  ast::Expressions columns;
  for (const std::string& name : names) {
    HEARTH_ASSIGN_OR_RETURN(ast::Name parts, ParseAttributeName(name));
    columns.push_back(name == "*" ? ast::Star() : ast::ColumnRef(std::move(parts)));
  }
  Block block(ScopeOf(input->plan, input->columns.list()));
  return Binder(env, block, Clause::kOther).BindAllNamed(columns);
}

StatusOr<ScopePtr> Apply(const ast::RenameColumns& node, const ScopePtr& input, const Environment& env) {
  NamedList values = input->columns.list();
  for (const auto& [from, to] : node.renames) {
    for (Named& value : values) {
      if (env.SameName(value.name, from)) value = {value.expr, to};
    }
  }
  return ProjectOnto(input, input->plan, values);
}

StatusOr<ScopePtr> Apply(const ast::DropColumns& node, const ScopePtr& input, const Environment& env) {
  IdSet dropped;
  for (const std::string& name : node.names) {
    for (const Named* column : input->columns.WithName(name, env.case_sensitive())) dropped.insert(column->id());
  }
  Block block(input);
  for (const ast::ExpressionPtr& column : node.columns) {
    const StatusOr<ExprPtr> value = Binder(env, block, Clause::kOther).Bind(*column);
    if (value.ok()) {
      dropped.insert((*value)->column);
    } else if (DetailsOf(value.status()).name.starts_with("AMBIGUOUS")) {  // Dropping what is not there is no error.
      return value.status();
    }
  }
  NamedList kept = input->columns.list();
  if (std::erase_if(kept, [&](const Named& column) { return dropped.contains(column.id()); }) == 0) return input;
  return ProjectOnto(input, input->plan, kept);
}

StatusOr<ScopePtr> Apply(const ast::ToDataFrame& node, const ScopePtr& input, const Environment&) {
  if (node.names.size() != input->columns.size()) {
    return SqlError(kNameCount, "The DataFrame has {} columns, but is given {} names.", input->columns.size(),
                    node.names.size());
  }
  NamedList values;
  for (const Named& column : input->columns) values.push_back({column.expr, node.names[values.size()]});
  return ProjectOnto(input, input->plan, values);
}

StatusOr<ScopePtr> Apply(const ast::ToSchema& node, const ScopePtr& input, const Environment& env) {
  NamedList values;
  for (const Field& field : node.schema) {
    if (field.nullable && input->columns.WithName(field.name, env.case_sensitive()).empty()) {
      values.push_back({MakeLiteral(field.type, {}), field.name});
      continue;
    }
    HEARTH_ASSIGN_OR_RETURN(const Named* column, input->columns.Require(field.name, env.case_sensitive()));
    if (column->expr->nullable && !field.nullable) {
      return SqlError(kNullableColumn, "`{}` may be NULL, which the schema does not allow.", field.name);
    }
    if (column->type().Is(TypeId::kString) && !field.type.Is(TypeId::kString)) {
      return SqlError(kColumnType, "`{}` is a STRING, and needs a cast to become {}.", field.name, field.type.ToSql());
    }
    HEARTH_ASSIGN_OR_RETURN(ExprPtr value, ConvertByName(column->expr, field.type, env));
    values.push_back({std::move(value), field.name});
  }
  return ProjectOnto(input, input->plan, values);
}

StatusOr<ScopePtr> Apply(const ast::FillNulls& node, const ScopePtr& input, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(const NamedList columns, BindColumnNames(node.columns, input, env));
  const bool one_for_all = node.values.size() == 1;
  if (!one_for_all && node.values.size() != columns.size()) {
    return SqlError(kNameCount, "fillna is given {} values for {} columns.", node.values.size(), columns.size());
  }
  ColumnEditor editor(input);
  for (size_t i = 0; i < columns.size(); ++i) {
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr fill, BindAlone(*node.values[one_for_all ? 0 : i], env));
    const Named& column = columns[i];
    if (one_for_all && !IsSameKind(column.type(), fill->type)) continue;
    HEARTH_ASSIGN_OR_RETURN(ExprPtr filled,
                            env.Call("coalesce", {NanAsNull(column.expr, env), env.Cast(fill, column.type())}));
    editor.Set(column, std::move(filled));
  }
  return editor.Finish();
}

StatusOr<ScopePtr> Apply(const ast::DropNulls& node, const ScopePtr& input, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(const NamedList columns, BindColumnNames(node.columns, input, env));
  Exprs present;
  for (const Named& column : columns) {
    HEARTH_ASSIGN_OR_RETURN(present.emplace_back(), env.Call("isnotnull", {NanAsNull(column.expr, env)}));
  }
  ExprPtr condition = MakeAnd(present);
  if (node.min_present && *node.min_present != columns.size()) {
    Exprs counts = {MakeInt(0)};
    for (const ExprPtr& test : present) counts.push_back(MakeCast(test, TypeId::kInt));
    // Summing in pairs keeps the tree shallow however many columns there are.
    for (size_t next = 0; next + 1 < counts.size(); next += 2) {
      counts.push_back(MakeCall("add", TypeId::kInt, {counts[next], counts[next + 1]}, false));
    }
    condition = MakePredicate(">=", {counts.back(), MakeInt(*node.min_present)});
  }
  return WithPlan(input, MakePlan(Filter{std::move(condition)}, {input->plan}));
}

StatusOr<ScopePtr> Apply(const ast::ReplaceValues& node, const ScopePtr& input, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(const NamedList columns, BindColumnNames(node.columns, input, env));
  ColumnEditor editor(input);
  for (const Named& column : columns) {
    Exprs branches;
    for (const auto& [from, to] : node.replacements) {
      HEARTH_ASSIGN_OR_RETURN(const ExprPtr old_value, BindAlone(*from, env));
      if (!IsSameKind(column.type(), old_value->type)) continue;
      HEARTH_ASSIGN_OR_RETURN(branches.emplace_back(), env.Call("=", {column.expr, old_value}));
      HEARTH_ASSIGN_OR_RETURN(branches.emplace_back(), env.Cast(BindAlone(*to, env), column.type()));
    }
    if (branches.empty()) continue;
    branches.push_back(column.expr);
    HEARTH_ASSIGN_OR_RETURN(ExprPtr replaced, env.CallWith("when", std::move(branches)));
    editor.Set(column, std::move(replaced));
  }
  return editor.Finish();
}

}  // namespace hearth::analysis
