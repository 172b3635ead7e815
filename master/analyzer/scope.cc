#include "master/analyzer/scope.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "master/analyzer/errors.h"

namespace hearth::analysis {
namespace {

// A catalog, a database and a table.
constexpr size_t kLongestQualifier = 3;
// Up to this many columns or searches, an index costs more than it saves.
constexpr size_t kScanLimit = 48;

ast::Name FullName(const Named& column) {
  ast::Name name = column.qualifier ? *column.qualifier : ast::Name();
  name.push_back(column.name);
  return name;
}

// Those of `wanted` that are not to be had are left out.
PlanPtr ExposeAll(const PlanPtr& plan, IdSet wanted) {
  for (const Attribute& column : plan->output) wanted.erase(column.id);
  if (wanted.empty()) return plan;
  Plans inputs = plan->inputs;
  for (size_t i = 0; i < ExposableInputs(*plan).size(); ++i) inputs[i] = ExposeAll(inputs[i], wanted);
  if (!plan->As<Project>()) return WithInputs(plan, std::move(inputs));
  Project project = *plan->As<Project>();
  for (const Attribute& column : inputs[0]->output) {
    if (wanted.erase(column.id) > 0) project.columns.push_back(PassThrough(column));
  }
  return project.columns.size() == plan->output.size() ? plan : MakePlan(std::move(project), std::move(inputs));
}

}  // namespace

bool SameName(std::string_view a, std::string_view b, bool case_sensitive) {
  return a.size() == b.size() && (case_sensitive ? a == b : absl::EqualsIgnoreCase(a, b));
}

bool Named::IsQualifiedBy(std::span<const std::string> parts, bool case_sensitive) const {
  if (parts.empty()) return true;
  if (!qualifier || qualifier->size() < parts.size()) return false;
  return std::equal(parts.rbegin(), parts.rend(), qualifier->rbegin(),
                    [&](const std::string& a, const std::string& b) { return SameName(a, b, case_sensitive); });
}

Named ColumnOf(const Attribute& attribute, Qualifier qualifier) {
  return {MakeColumnRef(attribute), attribute.name, std::move(qualifier), attribute.id};
}

NamedList ColumnsOf(const Attributes& attributes) {
  NamedList columns;
  columns.reserve(attributes.size());
  for (const Attribute& attribute : attributes) columns.push_back(ColumnOf(attribute));
  return columns;
}

Exprs ValuesOf(const NamedList& columns) {
  Exprs values;
  values.reserve(columns.size());
  for (const Named& column : columns) values.push_back(column.expr);
  return values;
}

ColumnSet::Matches ColumnSet::WithName(std::string_view name, bool case_sensitive) const {
  Matches matches;
  const auto consider = [&](const Named& column) {
    if (SameName(column.name, name, case_sensitive)) matches.push_back(&column);
  };
  if (columns_.size() <= kScanLimit || ++searches_ <= kScanLimit) {
    std::ranges::for_each(columns_, consider);
    return matches;
  }
  for (; indexed_ < columns_.size(); ++indexed_) {
    index_[absl::AsciiStrToLower(columns_[indexed_].name)].push_back(indexed_);
  }
  if (const auto found = index_.find(absl::AsciiStrToLower(name)); found != index_.end()) {
    for (const uint32_t position : found->second) consider(columns_[position]);
  }
  return matches;
}

const Named* ColumnSet::WithOrigin(ColumnId origin) const {
  const auto found = std::ranges::find(columns_, origin, &Named::origin);
  return found == columns_.end() ? nullptr : &*found;
}

StatusOr<ColumnSet::Match> ColumnSet::Find(const ast::Name& name, bool case_sensitive, bool needs_qualifier) const {
  for (size_t parts = std::min(name.size(), kLongestQualifier + 1); parts > (needs_qualifier ? 1 : 0); --parts) {
    const Named* found = nullptr;
    for (const Named* column : WithName(name[parts - 1], case_sensitive)) {
      if (!column->IsQualifiedBy(std::span(name).first(parts - 1), case_sensitive)) continue;
      if (found && found->origin != column->origin) {
        return SqlError(kAmbiguousReference, "{} could mean either {} or {}.", ast::QuoteName(name),
                        ast::QuoteName(FullName(*found)), ast::QuoteName(FullName(*column)));
      }
      if (!found) found = column;
    }
    if (found) return Match{found, parts};
  }
  return Match{};
}

StatusOr<const Named*> ColumnSet::Require(const std::string& name, bool case_sensitive) const {
  HEARTH_ASSIGN_OR_RETURN(const Match match, Find({name}, case_sensitive));
  if (!match.column) return UnresolvedColumn({name}, FullNames());
  return match.column;
}

std::vector<ast::Name> ColumnSet::FullNames() const {
  std::vector<ast::Name> names;
  for (const Named& column : columns_) names.push_back(FullName(column));
  return names;
}

ScopePtr ScopeOf(PlanPtr plan) {
  NamedList columns = ColumnsOf(plan->output);
  return ScopeOf(std::move(plan), std::move(columns));
}

ScopePtr ScopeOf(PlanPtr plan, NamedList columns) {
  return std::make_shared<const Scope>(Scope{.plan = std::move(plan), .columns = std::move(columns)});
}

ScopePtr WithPlan(const ScopePtr& input, PlanPtr plan) {
  Scope scope{std::move(plan), input->columns.list(), input->hidden.list(), input->below, input->aggregate};
  if (scope.plan->output.size() != scope.columns.size()) {
    Project project;
    for (const Named& column : scope.columns) project.columns.push_back({column.attribute(), column.expr});
    scope.plan = MakePlan(std::move(project), {scope.plan});
    scope.aggregate = nullptr;
  }
  return std::make_shared<const Scope>(std::move(scope));
}

Named Projection::Add(const Named& value) {
  if (value.origin == 0 || !passed_.insert(value.id()).second) return AddAsNew(value);
  columns_.push_back({value.attribute(), value.expr});
  return value;
}

Named Projection::AddAsNew(const Named& value) {
  columns_.push_back(NameExpr(value.name, value.expr));
  Named column = ColumnOf(columns_.back().attribute, value.qualifier);
  if (value.origin != 0) column.origin = value.origin;
  return column;
}

ScopePtr ProjectOnto(const ScopePtr& input, PlanPtr plan, const NamedList& values) {
  Projection projection;
  NamedList columns;
  columns.reserve(values.size());
  for (const Named& value : values) columns.push_back(projection.Add(value));
  plan = MakePlan(Project{projection.columns()}, {std::move(plan)});
  return std::make_shared<const Scope>(Scope{std::move(plan), std::move(columns), input->hidden.list(), input});
}

PlanPtr Extend(const PlanPtr& plan, std::vector<NamedExpr> more) {
  if (more.empty()) return plan;
  Project project;
  for (const Attribute& attribute : plan->output) project.columns.push_back(PassThrough(attribute));
  std::ranges::move(more, std::back_inserter(project.columns));
  return MakePlan(std::move(project), {plan});
}

std::span<const PlanPtr> ExposableInputs(const Plan& plan) {
  if (plan.As<Aggregate>() || plan.As<Expand>() || plan.As<Union>() || plan.As<Shared>()) return {};
  const Join* join = plan.As<Join>();
  const bool left_only = join && (join->kind == JoinKind::kSemi || join->kind == JoinKind::kAnti);
  return std::span(plan.inputs).first(left_only ? 1 : plan.inputs.size());
}

PlanPtr Expose(PlanPtr plan, const std::vector<ColumnId>& columns) {
  return columns.empty() ? plan : ExposeAll(plan, {columns.begin(), columns.end()});
}

}  // namespace hearth::analysis
