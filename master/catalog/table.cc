#include "master/catalog/table.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

namespace hearth {
namespace {

constexpr std::array<std::string_view, 3> kKindNames = {"MANAGED", "EXTERNAL", "VIEW"};

}  // namespace

void CachedPlans::Add(const PlanPtr& plan) const {
  const std::lock_guard lock(list_->mutex);
  std::erase_if(list_->plans, [](const std::weak_ptr<const Plan>& earlier) { return earlier.expired(); });
  list_->plans.push_back(plan);
}

Plans CachedPlans::Get() const {
  const std::lock_guard lock(list_->mutex);
  Plans plans;
  for (const std::weak_ptr<const Plan>& weak : list_->plans) {
    if (PlanPtr plan = weak.lock()) plans.push_back(std::move(plan));
  }
  return plans;
}

std::string_view Table::KindName() const { return kKindNames[static_cast<size_t>(kind)]; }

std::optional<Table::Kind> ParseTableKind(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) return std::nullopt;
  return static_cast<Table::Kind>(found - kKindNames.begin());
}

ast::Name Table::FullName() const {
  if (scope == ast::ViewScope::kSession) return {key.name};
  if (scope == ast::ViewScope::kGlobal) return {key.database, key.name};
  return {std::string(kCatalogName), key.database, key.name};
}

Schema Table::schema() const {
  Schema schema;
  for (const ast::ColumnDefinition& column : columns) schema.push_back(column.field);
  return schema;
}

const ast::ColumnDefinition* Table::FindColumn(std::string_view name) const {
  const auto found = std::ranges::find_if(
      columns, [&](const ast::ColumnDefinition& column) { return absl::EqualsIgnoreCase(column.field.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

bool Table::IsPartitionColumn(std::string_view name) const {
  return std::ranges::any_of(source.partition_columns,
                             [&](const std::string& column) { return absl::EqualsIgnoreCase(column, name); });
}

std::vector<ast::ColumnDefinition> ColumnDefinitionsOf(const Schema& schema) {
  std::vector<ast::ColumnDefinition> columns;
  for (const Field& field : schema) columns.push_back({.field = field});
  return columns;
}

std::string TypeToDdl(const Type& type) {
  if (!type.IsNested()) return type.ToSql();
  const std::string inside = absl::StrJoin(type.fields(), ", ", [&](std::string* out, const Field& field) {
    if (type.Is(TypeId::kStruct)) absl::StrAppend(out, ast::QuoteIfNeeded(field.name), ": ");
    *out += TypeToDdl(field.type);
  });
  return absl::StrCat(type.Is(TypeId::kStruct) ? "STRUCT<" : type.Is(TypeId::kMap) ? "MAP<" : "ARRAY<", inside, ">");
}

}  // namespace hearth
