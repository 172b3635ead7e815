// SELECT blocks, with their GROUP BY and HAVING.

#include <algorithm>

#include "absl/strings/match.h"
#include "common/settings/settings.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"
#include "master/analyzer/session_windows.h"

namespace hearth::analysis {
namespace {

using GroupingKind = ast::Grouping::Kind;

constexpr ErrorClass kPositionOutOfRange = AnalysisError("GROUP_BY_POS_OUT_OF_RANGE", "42805");
constexpr ErrorClass kPositionOfAggregate = AnalysisError("GROUP_BY_POS_AGGREGATE", "42903");
constexpr ErrorClass kPositionWithStar = AnalysisError("STAR_GROUP_BY_POS", "0A000");
constexpr ErrorClass kAliasOfAggregate = AnalysisError("GROUP_BY_AGGREGATE", "42903");
constexpr ErrorClass kUnresolvedAll = AnalysisError("UNRESOLVED_ALL_IN_GROUP_BY", "42803");
constexpr ErrorClass kEmptyPart{"INVALID_SQL_SYNTAX.EMPTY_GROUPING_SET", "42000", ErrorKind::kParse};
constexpr ErrorClass kTooManyKeys = AnalysisError("GROUPING_SIZE_LIMIT_EXCEEDED", "54000");
constexpr ErrorClass kAliasInGroupBy = AnalysisError("UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_GROUP_BY", "0A000");

constexpr size_t kMaxGroupingKeys = 64;
constexpr size_t kMaxCubeItems = 14;
constexpr size_t kMaxGroupingSets = size_t{1} << kMaxCubeItems;

bool HasGroupingSets(const ast::Grouping& grouping) {
  return std::ranges::any_of(grouping.items, [](const ast::Grouping::Item& item) {
    return item.kind != GroupingKind::kPlain && item.kind != GroupingKind::kAll;
  });
}

// The sets that one item of GROUP BY stands for, given the keys of each of its parts.
GroupingSets SpellOut(GroupingKind kind, const GroupingSets& parts) {
  if (kind != GroupingKind::kRollup && kind != GroupingKind::kCube) return parts;
  GroupingSets sets;
  const bool cube = kind == GroupingKind::kCube;
  for (size_t choice = cube ? size_t{1} << parts.size() : parts.size() + 1; choice-- > 0;) {
    std::vector<size_t>& set = sets.emplace_back();
    for (size_t i = 0; i < parts.size(); ++i) {
      if (cube ? choice >> (parts.size() - 1 - i) & 1 : i < choice) set.append_range(parts[i]);
    }
  }
  return sets;
}

GroupingSets CrossProduct(const GroupingSets& left, const GroupingSets& right) {
  GroupingSets product;
  for (const std::vector<size_t>& first : left) {
    for (const std::vector<size_t>& second : right) product.emplace_back(first).append_range(second);
  }
  return product;
}

class SelectBinder {
 public:
  SelectBinder(const ast::Select& select, Block& block, const Environment& env)
      : select_(select), block_(block), env_(env), key_binder_(env, block, Clause::kGroupBy) {}

  Status Bind() {
    block_.named_windows = &select_.windows;
    block_.grouped = select_.group_by || select_.having;
    block_.has_grouping_sets = select_.group_by && HasGroupingSets(*select_.group_by);
    if (select_.group_by) HEARTH_RETURN_IF_ERROR(BindTimeWindowKeys());
    Binder binder(env_, block_, Clause::kSelect);
    for (const ast::ExpressionPtr& column : select_.columns) {
      const bool aliased = column->kind == ast::ExpressionKind::kAlias;
      if (select_.group_by) item_of_[aliased ? column->args[0].get() : column.get()] = block_.items.size();
      HEARTH_RETURN_IF_ERROR(binder.AddItem(*column));
    }
    if (select_.group_by) HEARTH_RETURN_IF_ERROR(BindGrouping(*select_.group_by));
    return select_.having ? BindHaving() : OkStatus();
  }

 private:
  // GROUP BY window(...) makes a column `window`, which the items may name.
  Status BindTimeWindowKeys() {
    for (const ast::Grouping::Item& item : select_.group_by->items) {
      if (item.kind != GroupingKind::kPlain) continue;
      for (const ast::ExpressionPtr& key : item.sets[0]) {
        if (key->kind != ast::ExpressionKind::kCall || !absl::EqualsIgnoreCase(key->name[0], "window")) continue;
        HEARTH_RETURN_IF_ERROR(key_binder_.Bind(*key).status());
      }
    }
    return OkStatus();
  }

  StatusOr<size_t> AddKey(const ExprPtr& key, const ErrorClass& if_aggregate) {
    if (block_.aggregation.IsReadBy(*key)) return SqlError(if_aggregate, "GROUP BY cannot contain an aggregate.");
    if (block_.IsWindowOrGeneratorReadBy(*key)) {
      return SqlError(kMisplacedExpression, "GROUP BY cannot contain a window function or a generator.");
    }
    return block_.AddKey(key, env_);
  }

  StatusOr<size_t> AddItemAsKey(size_t index, const ErrorClass& if_aggregate) {
    const Block::Item& item = block_.items[index];
    if (item.reads.empty()) return AddKey(item.value.expr, if_aggregate);
    return SqlError(kAliasInGroupBy, "GROUP BY cannot use `{}`, which names an earlier column.", item.value.name);
  }

  Status BindKey(const ast::Expression& key, std::vector<size_t>& set) {
    const bool is_star = key.kind == ast::ExpressionKind::kStar;
    if (select_.ordinals && env_.context().settings.group_by_ordinal && key.kind == ast::ExpressionKind::kLiteral &&
        key.type.Is(TypeId::kInt)) {
      const int64_t position = key.value.int64();
      if (std::ranges::contains(select_.columns, ast::ExpressionKind::kStar, &ast::Expression::kind)) {
        return SqlError(kPositionWithStar, "GROUP BY cannot use a position when the columns include `*`.");
      }
      if (position < 1 || position > block_.items.size()) {
        return SqlError(kPositionOutOfRange, "GROUP BY {} is not among the {} columns.", position, block_.items.size());
      }
      HEARTH_ASSIGN_OR_RETURN(set.emplace_back(), AddItemAsKey(position - 1, kPositionOfAggregate));
    } else if (const auto item = item_of_.find(&key); item != item_of_.end() && !is_star) {
      HEARTH_ASSIGN_OR_RETURN(set.emplace_back(), AddItemAsKey(item->second, kAliasOfAggregate));
    } else if (is_star) {
      HEARTH_ASSIGN_OR_RETURN(const NamedList columns, key_binder_.BindNamed(key));
      for (const Named& column : columns) {
        HEARTH_ASSIGN_OR_RETURN(set.emplace_back(), block_.AddKey(column.expr, env_));
      }
    } else {
      HEARTH_ASSIGN_OR_RETURN(const ExprPtr value, key_binder_.Bind(key));
      HEARTH_ASSIGN_OR_RETURN(set.emplace_back(), AddKey(value, kAliasOfAggregate));
    }
    return OkStatus();
  }

  StatusOr<std::vector<size_t>> BindKeys(const ast::Expressions& keys) {
    std::vector<size_t> set;
    for (const ast::ExpressionPtr& key : keys) HEARTH_RETURN_IF_ERROR(AtPosition(BindKey(*key, set), key->position));
    return set;
  }

  Status GroupByAll() {
    if (!block_.input->columns.WithName("all", env_.case_sensitive()).empty()) {
      return BindKeys({ast::ColumnRef({"all"})}).status();
    }
    for (size_t i = 0; i < block_.items.size(); ++i) {
      const Block::Item& item = block_.items[i];
      // What is computed from earlier items is constant within their groups.
      if (block_.aggregation.IsReadBy(*item.value.expr) || !item.reads.empty()) continue;
      HEARTH_RETURN_IF_ERROR(AddItemAsKey(i, kAliasOfAggregate).status());
    }
    if (block_.aggregation.key_count() > 0 || block_.Build(env_).ok()) return OkStatus();
    return SqlError(kUnresolvedAll, "GROUP BY ALL finds no column to group by. List the keys.");
  }

  Status BindGrouping(const ast::Grouping& grouping) {
    HEARTH_RETURN_IF_ERROR(BindKeys(grouping.keys).status());
    GroupingSets sets(1);
    for (const ast::Grouping::Item& item : grouping.items) {
      if (item.kind == GroupingKind::kAll) return GroupByAll();
      if (item.kind != GroupingKind::kSets && std::ranges::any_of(item.sets, &ast::Expressions::empty) &&
          item.kind != GroupingKind::kPlain) {
        return SqlError(kEmptyPart, "ROLLUP and CUBE cannot contain ().");
      }
      GroupingSets parts;
      for (const ast::Expressions& part : item.sets) {
        HEARTH_ASSIGN_OR_RETURN(parts.emplace_back(), BindKeys(part));
      }
      if (!block_.has_grouping_sets) continue;
      const bool huge = item.kind == GroupingKind::kCube && parts.size() > kMaxCubeItems;
      if (!huge) parts = SpellOut(item.kind, parts);
      if (huge || sets.size() * parts.size() > kMaxGroupingSets) {
        return SqlError(kLimitExceeded, "GROUP BY has more than {} grouping sets.", kMaxGroupingSets);
      }
      sets = CrossProduct(sets, parts);
    }
    if (!block_.has_grouping_sets) return OkStatus();
    if (block_.aggregation.key_count() > kMaxGroupingKeys) {
      return SqlError(kTooManyKeys, "Grouping sets can have at most {} keys.", kMaxGroupingKeys);
    }
    block_.aggregation.UseGroupingSets(std::move(sets));
    return OkStatus();
  }

  Status BindHavingWith(Binder& binder) {
    HEARTH_ASSIGN_OR_RETURN(block_.having.value.expr, env_.Cast(binder.Bind(*select_.having), TypeId::kBoolean));
    block_.having.reads = binder.TakeItemsRead();
    return OkStatus();
  }

  // A name means the input's column where that is grouped, and otherwise the item.
  Status BindHaving() {
    Binder input_first(env_, block_, Clause::kHaving);
    Status status = BindHavingWith(input_first);
    if (!input_first.met_name_of_input_and_item()) return status;
    if (status.ok() && block_.Build(env_).ok()) return OkStatus();
    Binder items_first(env_, block_, Clause::kHaving);
    items_first.PreferItems();
    return BindHavingWith(items_first);
  }

  const ast::Select& select_;
  Block& block_;
  const Environment& env_;
  Binder key_binder_;
  // A DataFrame's keys are also its first items, and a random one must be drawn only once.
  absl::flat_hash_map<const ast::Expression*, size_t> item_of_;
};

StatusOr<ScopePtr> Finish(const std::shared_ptr<Block>& block, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(block->built, block->Build(env));
  NamedList columns = block->outputs.list();
  if (block->has_grouping_sets) {
    for (size_t i = 0; i < columns.size(); ++i) columns[i].expr = MakeColumnRef(block->built->output[i]);
  }
  Scope scope{.plan = block->built, .columns = std::move(columns)};
  if (block->aggregates()) {
    scope.aggregate = block;
  } else {
    scope.hidden = block->input->hidden.list();
    scope.below = block->input;
  }
  return std::make_shared<const Scope>(std::move(scope));
}

}  // namespace

StatusOr<ScopePtr> Apply(const ast::Select& node, const ScopePtr& input, const Environment& env) {
  ScopePtr with_sessions = input;
  HEARTH_ASSIGN_OR_RETURN(const auto over_sessions, ComputeSessionWindows(node, with_sessions, env));
  if (over_sessions) return Apply(*over_sessions, with_sessions, env);
  const auto block = std::make_shared<Block>(input);
  HEARTH_RETURN_IF_ERROR(SelectBinder(node, *block, env).Bind());
  HEARTH_ASSIGN_OR_RETURN(ScopePtr scope, Finish(block, env));
  if (!node.distinct) return scope;
  HEARTH_ASSIGN_OR_RETURN(PlanPtr distinct, Distinct(scope->plan));
  return ScopeOf(std::move(distinct), scope->columns.list());
}

StatusOr<ScopePtr> Apply(const ast::WithColumns& node, const ScopePtr& input, const Environment& env) {
  std::vector<const ast::Expression*> replacements(input->columns.size());
  std::vector<const ast::Expression*> added;
  ColumnSet names;
  for (const ast::ExpressionPtr& column : node.columns) {
    const std::string& name = column->name[0];
    if (!names.WithName(name, env.case_sensitive()).empty()) {
      return SqlError(kColumnExists, "The column `{}` is given twice.", name);
    }
    names.Add({.name = name});
    const ColumnSet::Matches replaced = input->columns.WithName(name, env.case_sensitive());
    for (const Named* old : replaced) replacements[input->columns.IndexOf(old)] = column.get();
    if (replaced.empty()) added.push_back(column.get());
  }
  const auto block = std::make_shared<Block>(input);
  Binder binder(env, *block, Clause::kSelect);
  for (size_t i = 0; i < replacements.size(); ++i) {
    if (replacements[i]) {
      HEARTH_RETURN_IF_ERROR(binder.AddItem(*replacements[i]));
    } else {
      block->Add(input->columns[i]);
    }
  }
  for (const ast::Expression* column : added) HEARTH_RETURN_IF_ERROR(binder.AddItem(*column));
  return Finish(block, env);
}

StatusOr<ScopePtr> Apply(const ast::LateralView& node, const ScopePtr& input, const Environment& env) {
  Block block(input);
  HEARTH_ASSIGN_OR_RETURN(
      Generator generator,
      Binder(env, block, Clause::kOther).BindGenerator(node.generator->name, node.generator->args, node.outer));
  HEARTH_RETURN_IF_ERROR(NameColumns(node.columns, generator));
  NamedList values = input->columns.list();
  const auto qualifier = std::make_shared<const ast::Name>(1, node.alias);
  for (const Named& column : generator.columns) values.push_back({column.expr, column.name, qualifier});
  return ProjectOnto(input, MakePlan(std::move(generator.node), {block.InputPlan()}), values);
}

}  // namespace hearth::analysis
