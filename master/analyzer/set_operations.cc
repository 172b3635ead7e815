#include <algorithm>

#include "common/functions/coercion.h"
#include "master/analyzer/aggregation.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/fields.h"
#include "master/analyzer/generators.h"
#include "master/analyzer/relations.h"

namespace hearth::analysis {
namespace {

using Kind = ast::SetOperation::Kind;

constexpr ErrorClass kColumnCount = AnalysisError("NUM_COLUMNS_MISMATCH", "42826");
constexpr ErrorClass kColumnTypes = AnalysisError("INCOMPATIBLE_COLUMN_TYPE", "42825");

std::string_view KeywordOf(Kind kind) {
  return kind == Kind::kUnion ? "UNION" : kind == Kind::kIntersect ? "INTERSECT" : "EXCEPT";
}

StatusOr<Schema> MergeByName(const Schema& first, const Schema& second, bool allow_missing, const Environment& env);

StatusOr<Type> CommonTypeByName(const Type& a, const Type& b, bool allow_missing, const Environment& env) {
  if (a.Is(TypeId::kStruct) && b.Is(TypeId::kStruct)) {
    HEARTH_ASSIGN_OR_RETURN(Schema fields, MergeByName(a.fields(), b.fields(), allow_missing, env));
    return Type::Struct(std::move(fields));
  }
  if (a.Is(TypeId::kArray) && b.Is(TypeId::kArray)) {
    HEARTH_ASSIGN_OR_RETURN(Type element, CommonTypeByName(a.element(), b.element(), allow_missing, env));
    return Type::Array(std::move(element), a.fields()[0].nullable || b.fields()[0].nullable);
  }
  if (const std::optional<Type> common = CommonType(a, b, env.ansi())) return *common;
  return SqlError(kColumnTypes, "unionByName cannot combine {} with {}.", a.ToSql(), b.ToSql());
}

// The fields of `first`, and then those that only `second` has.
StatusOr<Schema> MergeByName(const Schema& first, const Schema& second, bool allow_missing, const Environment& env) {
  const ColumnSet names = ColumnsOf(AttributesOf(second));
  Schema merged = first;
  std::vector<bool> matched(second.size());
  for (Field& field : merged) {
    const ColumnSet::Matches others = names.WithName(field.name, env.case_sensitive());
    if (others.empty() && !allow_missing)
      return SqlError(kUnmatchedName, "Only one side has a column `{}`.", field.name);
    field.nullable |= others.empty() || others[0]->expr->nullable;
    if (others.empty()) continue;
    if (others.size() > 1 || matched[names.IndexOf(others[0])]) {
      return SqlError(kColumnExists, "Columns cannot be matched by name, as two are named `{}`.", field.name);
    }
    matched[names.IndexOf(others[0])] = true;
    HEARTH_ASSIGN_OR_RETURN(field.type, CommonTypeByName(field.type, others[0]->type(), allow_missing, env));
  }
  for (size_t i = 0; i < second.size(); ++i) {
    if (matched[i]) continue;
    if (!allow_missing) return SqlError(kColumnCount, "Only one side has a column `{}`.", second[i].name);
    merged.push_back({second[i].name, second[i].type});
  }
  return merged;
}

Status AlignByName(std::vector<ScopePtr>& sides, bool allow_missing, const Environment& env) {
  Schema schema = SchemaOf(sides[0]->plan->output);
  for (const ScopePtr& side : std::span(sides).subspan(1)) {
    HEARTH_ASSIGN_OR_RETURN(schema, MergeByName(schema, SchemaOf(side->plan->output), allow_missing, env));
  }
  for (ScopePtr& side : sides) {
    NamedList values;
    for (const Field& field : schema) {
      const ColumnSet::Matches own = side->columns.WithName(field.name, env.case_sensitive());
      if (!own.empty() && own[0]->type() == field.type) {
        values.push_back(*own[0]);
        continue;
      }
      HEARTH_ASSIGN_OR_RETURN(ExprPtr value,
                              own.empty() ? MakeLiteral(field.type, {}) : ConvertByName(own[0]->expr, field.type, env));
      values.push_back({std::move(value), field.name});
    }
    if (ValuesOf(values) != ValuesOf(side->columns.list())) side = ProjectOnto(side, side->plan, values);
  }
  return OkStatus();
}

// Casts all sides to the same types, and returns those under the first side's names.
StatusOr<Schema> Widen(std::vector<ScopePtr>& sides, Kind kind, const Environment& env) {
  Schema schema = SchemaOf(sides[0]->plan->output);
  for (const ScopePtr& side : sides) {
    if (side->columns.size() != schema.size()) {
      return SqlError(kColumnCount, "{} cannot combine {} columns with {}.", KeywordOf(kind), schema.size(),
                      side->columns.size());
    }
    for (size_t i = 0; i < schema.size(); ++i) {
      const std::optional<Type> common = CommonType(schema[i].type, side->columns[i].type(), env.ansi());
      if (!common) {
        return SqlError(kColumnTypes, "{} cannot combine {} with {} in column {}.", KeywordOf(kind),
                        schema[i].type.ToSql(), side->columns[i].type().ToSql(), i + 1);
      }
      schema[i].type = *common;
    }
  }
  for (ScopePtr& side : sides) {
    NamedList values = side->columns.list();
    bool casts = false;
    for (size_t i = 0; i < schema.size(); ++i) {
      if (values[i].type() != schema[i].type) {
        values[i] = {ImplicitCast(values[i].expr, schema[i].type, env.ansi()), values[i].name};
        casts = true;
      }
      schema[i].nullable |= values[i].expr->nullable;
    }
    if (casts) side = ProjectOnto(side, side->plan, values);
  }
  return schema;
}

PlanPtr UnionOf(const Schema& schema, const std::vector<ScopePtr>& sides) {
  Plans inputs;
  for (const ScopePtr& side : sides) inputs.push_back(side->plan);
  return MakePlan(Union{AttributesOf(schema)}, std::move(inputs));
}

StatusOr<PlanPtr> CompareDistinct(const Scope& left, const Scope& right, Kind kind, const Environment& env) {
  Exprs equalities;
  for (size_t i = 0; i < left.columns.size(); ++i) {
    HEARTH_RETURN_IF_ERROR(CheckDistinctKey(left.plan->output[i]));
    HEARTH_ASSIGN_OR_RETURN(equalities.emplace_back(), env.Call("<=>", {left.columns[i].expr, right.columns[i].expr}));
  }
  const Join join{.kind = kind == Kind::kIntersect ? JoinKind::kSemi : JoinKind::kAnti,
                  .condition = MakeAnd(std::move(equalities))};
  return Distinct(MakePlan(join, {left.plan, right.plan}));
}

// Counts each distinct row on both sides, and repeats it as often as is left over.
StatusOr<PlanPtr> CompareAll(const Schema& schema, const std::vector<ScopePtr>& sides, Kind kind,
                             const Environment& env) {
  const Attributes columns = AttributesOf(schema);
  const Attribute is_left{NewColumnId(), "is_left", TypeId::kBoolean, false};
  Union both{columns};
  both.output.push_back(is_left);
  const PlanPtr rows = MakePlan(both, {Extend(sides[0]->plan, {NameExpr(is_left.name, MakeBoolean(true))}),
                                       Extend(sides[1]->plan, {NameExpr(is_left.name, MakeBoolean(false))})});
  Aggregation aggregation;
  Project project;
  for (const Attribute& column : columns) {
    HEARTH_RETURN_IF_ERROR(CheckDistinctKey(column));
    aggregation.AddKey(MakeColumnRef(column));
    project.columns.push_back(PassThrough(column));
  }
  Exprs counts;
  for (const ExprPtr& side : {MakeColumnRef(is_left), MakePredicate("not", {MakeColumnRef(is_left)})}) {
    Expr count = *MakeAggregateCall("count", TypeId::kLong, {}, false);
    count.filter = side;
    counts.push_back(aggregation.Add(std::make_shared<const Expr>(std::move(count))));
  }
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr copies, env.CallWith(kind == Kind::kIntersect ? "least" : "-", counts));
  HEARTH_ASSIGN_OR_RETURN(PlanPtr repeated, RepeatRows(aggregation.Build(rows), copies, env));
  return MakePlan(std::move(project), {std::move(repeated)});
}

}  // namespace

StatusOr<ScopePtr> ResolveAround(const ast::SetOperation& node, const ast::Relations& inputs, const Environment& env) {
  std::vector<ScopePtr> sides;
  for (const ast::RelationPtr& input : inputs) {
    HEARTH_ASSIGN_OR_RETURN(sides.emplace_back(), Resolve(*input, env));
  }
  return CombineSides(node, std::move(sides), env);
}

StatusOr<ScopePtr> CombineSides(const ast::SetOperation& node, std::vector<ScopePtr> sides, const Environment& env) {
  if (node.by_name) HEARTH_RETURN_IF_ERROR(AlignByName(sides, node.allow_missing_columns, env));
  HEARTH_ASSIGN_OR_RETURN(const Schema schema, Widen(sides, node.kind, env));
  PlanPtr plan;
  if (node.kind == Kind::kUnion) {
    HEARTH_ASSIGN_OR_RETURN(plan, node.all ? UnionOf(schema, sides) : Distinct(UnionOf(schema, sides)));
  } else {
    HEARTH_ASSIGN_OR_RETURN(plan, node.all ? CompareAll(schema, sides, node.kind, env)
                                           : CompareDistinct(*sides[0], *sides[1], node.kind, env));
  }
  // Columns that were one on the left may now differ, but a DataFrame's column still finds the first of them.
  NamedList columns;
  IdSet origins;
  for (const Named& first : sides[0]->columns) {
    Named& column = columns.emplace_back(ColumnOf(plan->output[columns.size()], first.qualifier));
    if (origins.insert(first.origin).second || node.kind != Kind::kUnion) column.origin = first.origin;
  }
  return ScopeOf(std::move(plan), std::move(columns));
}

}  // namespace hearth::analysis
