// The operations of DataFrames, and SQL text.
#include "common/functions/coercion.h"
#include "master/connect/client_session.h"
#include "master/connect/errors.h"
#include "master/connect/translator.h"
#include "master/sql/parser.h"

namespace hearth::connect {
namespace {

using ast::RelationNode;
using ast::RelationPtr;

StatusOr<ast::Join::Kind> JoinKind(pb::Join::JoinType type) {
  using Kind = ast::Join::Kind;
  // In the order of the protocol's numbers, from 1.
  constexpr Kind kKinds[] = {Kind::kInner, Kind::kFull, Kind::kLeft, Kind::kRight,
                             Kind::kAnti,  Kind::kSemi, Kind::kCross};
  if (type < 1 || type > std::ssize(kKinds)) return SqlError(kInvalidPlan, "A join has no known type.");
  return kKinds[type - 1];
}

StatusOr<RelationNode> SetOperationNode(const pb::SetOperation& operation) {
  using Kind = ast::SetOperation::Kind;
  constexpr Kind kKinds[] = {Kind::kIntersect, Kind::kUnion, Kind::kExcept};
  const int type = operation.set_op_type();
  if (type < 1 || type > std::ssize(kKinds)) return SqlError(kInvalidPlan, "A set operation has no known type.");
  return ast::SetOperation{kKinds[type - 1], operation.is_all(), operation.by_name(),
                           operation.allow_missing_columns()};
}

StatusOr<RelationNode> DeduplicateNode(const pb::Deduplicate& deduplicate) {
  if (deduplicate.within_watermark()) return SqlError(kUnsupportedFeature, "Hearth has no streaming.");
  if (deduplicate.all_columns_as_keys() != deduplicate.column_names().empty()) {
    return SqlError(kInvalidPlan, "dropDuplicates needs some columns, or no list at all.");
  }
  return ast::Deduplicate{Strings(deduplicate.column_names())};
}

RelationNode RepartitionNode(const pb::Repartition& repartition) {
  using Kind = ast::Repartition::Kind;
  return ast::Repartition{
      repartition.shuffle() ? Kind::kRoundRobin : Kind::kCoalesce, {}, repartition.num_partitions()};
}

RelationNode RenameNode(const pb::WithColumnsRenamed& rename) {
  ast::RenameColumns node;
  for (const auto& pair : rename.renames()) node.renames.emplace_back(pair.col_name(), pair.new_col_name());
  return node;
}

StatusOr<RelationNode> ToSchemaNode(const pb::ToSchema& to) {
  HEARTH_ASSIGN_OR_RETURN(Schema schema, SchemaFromProto(to.schema()));
  return ast::ToSchema{std::move(schema)};
}

StatusOr<RelationNode> FillNode(const pb::NAFill& fill) {
  if (fill.values().empty() || (fill.values_size() > 1 && fill.values_size() != fill.cols_size())) {
    return SqlError(kInvalidPlan, "fillna needs one value, or one for each column.");
  }
  HEARTH_ASSIGN_OR_RETURN(ast::Expressions values, TranslateLiterals(fill.values()));
  return ast::FillNulls{Strings(fill.cols()), std::move(values)};
}

RelationNode DropNullsNode(const pb::NADrop& drop) {
  return ast::DropNulls{Strings(drop.cols()),
                        drop.has_min_non_nulls() ? std::optional(drop.min_non_nulls()) : std::nullopt};
}

StatusOr<RelationNode> ReplaceNode(const pb::NAReplace& replace) {
  ast::ReplaceValues node{Strings(replace.cols())};
  for (const auto& replacement : replace.replacements()) {
    auto& [from, to] = node.replacements.emplace_back();
    HEARTH_ASSIGN_OR_RETURN(from, TranslateLiteral(replacement.old_value()));
    HEARTH_ASSIGN_OR_RETURN(to, TranslateLiteral(replacement.new_value()));
  }
  return node;
}

RelationNode SummaryNode(const pb::StatSummary& summary) {
  if (!summary.statistics().empty()) return ast::Summary{{}, Strings(summary.statistics())};
  return ast::Summary{{}, {"count", "mean", "stddev", "min", "25%", "50%", "75%", "max"}};
}

ast::Expressions WithoutAliases(ast::Expressions expressions) {
  for (ast::ExpressionPtr& expression : expressions) {
    while (expression->kind == ast::ExpressionKind::kAlias) expression = expression->args[0];
  }
  return expressions;
}

bool IsSql(const pb::Relation& relation) { return relation.has_sql() || relation.with_relations().root().has_sql(); }

RelationPtr WithIdOf(const pb::Relation& relation, const RelationPtr& bare) {
  if (!relation.common().has_plan_id()) return bare;
  // An operation that passes its input on, such as observe(), must leave it its own id. An empty Limit does nothing.
  if (bare->plan_id) return ast::MakeRelation(ast::Limit{}, {bare}, {}, relation.common().plan_id());
  return ast::MakeRelation(bare->node, bare->inputs, bare->position, relation.common().plan_id());
}

StatusOr<RelationPtr> OnlyQuery(StatusOr<ast::Statement> statement) {
  if (!statement.ok()) return statement.status();
  if (const auto* query = statement->As<ast::Query>()) return query->relation;
  return SqlError(kInvalidPlan, "A SQL command cannot be part of a larger plan.");
}

void AddCommonTables(const ast::With& with, ast::Statement& statement) {
  const auto wrap = [&](RelationPtr& query) {
    if (query) query = ast::MakeRelation(with, {query});
  };
  std::visit(
      [&]<typename Node>(Node& node) {
        if constexpr (requires { node.query; }) wrap(node.query);
        if constexpr (std::is_same_v<Node, ast::Query>) wrap(node.relation);
        if constexpr (std::is_same_v<Node, ast::Explain>) {
          ast::Statement inner = *node.statement;
          AddCommonTables(with, inner);
          node.statement = std::make_shared<const ast::Statement>(std::move(inner));
        }
      },
      statement.node);
}

}  // namespace

StatusOr<RelationPtr> Translator::Relation(std::string_view bytes) {
  pb::Relation relation;
  HEARTH_RETURN_IF_ERROR(ParseMessage(bytes, kMaxPlanNesting, relation));
  return Relation(relation);
}

StatusOr<RelationPtr> Translator::Relation(const pb::Relation& relation) {
  if (IsSql(relation)) return OnlyQuery(Statement(relation));
  HEARTH_ASSIGN_OR_RETURN(const RelationPtr bare, WithoutId(relation));
  return WithIdOf(relation, bare);
}

StatusOr<ast::Statement> Translator::Statement(const pb::Relation& relation) {
  if (!IsSql(relation)) {
    HEARTH_ASSIGN_OR_RETURN(RelationPtr query, Relation(relation));
    return ast::Statement{ast::Query{std::move(query)}};
  }
  HEARTH_ASSIGN_OR_RETURN(ast::Statement statement,
                          relation.has_sql() ? Sql(relation.sql()) : SqlOverFrames(relation.with_relations()));
  auto* query = std::get_if<ast::Query>(&statement.node);
  if (!query || !relation.common().has_plan_id()) return statement;
  if (relation.has_sql()) {
    HEARTH_ASSIGN_OR_RETURN(
        query->relation,
        session_.sql_frames().Use(relation.common().plan_id(), relation.sql().query(), query->relation, request_));
  }
  query->relation = WithIdOf(relation, query->relation);
  return statement;
}

StatusOr<RelationPtr> Translator::WithoutId(const pb::Relation& relation) {
  using Case = pb::Relation;
  const auto over_input = [this](const auto& message) { return Over(message.input(), Node(message)); };
  switch (relation.rel_type_case()) {
    case Case::kWithRelations:
      for (const pb::Relation& reference : relation.with_relations().references()) {
        HEARTH_ASSIGN_OR_RETURN(references_[reference.common().plan_id()], Relation(reference));
      }
      return Relation(relation.with_relations().root());
    case Case::kRead:
      return Input(relation.read());
    case Case::kLocalRelation:
      return Input(relation.local_relation());
    case Case::kChunkedCachedLocalRelation:
      return Input(relation.chunked_cached_local_relation());
    case Case::kCachedRemoteRelation:
      return Input(relation.cached_remote_relation());
    case Case::kRange:
      return Input(relation.range());
    case Case::kUnresolvedTableValuedFunction: {
      HEARTH_ASSIGN_OR_RETURN(RelationNode node, Node(relation.unresolved_table_valued_function()));
      return ast::MakeRelation(std::move(node));
    }
    case Case::kCatalog: {
      if (relation.catalog().has_create_table()) return CreateTable(relation);
      HEARTH_ASSIGN_OR_RETURN(ResultTable table, CallCatalog(relation.catalog()));
      return RelationOf(std::move(table));
    }
    case Case::kProject:
      if (!relation.project().has_input()) {
        HEARTH_ASSIGN_OR_RETURN(RelationNode node, Node(relation.project()));
        return ast::MakeRelation(std::move(node), {ast::MakeRelation(ast::OneRow{})});
      }
      return over_input(relation.project());
    case Case::kFilter:
      return over_input(relation.filter());
    case Case::kSort:
      return over_input(relation.sort());
    case Case::kAggregate:
      return over_input(relation.aggregate());
    case Case::kRepartitionByExpression:
      return over_input(relation.repartition_by_expression());
    case Case::kDrop:
      return over_input(relation.drop());
    case Case::kWithColumns:
      return over_input(relation.with_columns());
    case Case::kHint:
      return over_input(relation.hint());
    case Case::kUnpivot:
      return over_input(relation.unpivot());
    case Case::kJoin:
      return Over(relation.join().left(), relation.join().right(), Node(relation.join()));
    case Case::kLateralJoin:
      return Over(relation.lateral_join().left(), relation.lateral_join().right(), Node(relation.lateral_join()));
    case Case::kAsOfJoin:
      return AsOfJoin(relation.as_of_join());
    case Case::kWithWatermark:  // It concerns only streams.
      return Relation(relation.with_watermark().input());
    case Case::kSetOp:
      return Over(relation.set_op().left_input(), relation.set_op().right_input(), SetOperationNode(relation.set_op()));
    case Case::kLimit:
      return Over(relation.limit().input(), ast::Limit{.count = IntLiteral(relation.limit().limit())});
    case Case::kOffset:
      return Over(relation.offset().input(), ast::Limit{.offset = IntLiteral(relation.offset().offset())});
    case Case::kTail:
      return Over(relation.tail().input(), ast::Limit{.count = IntLiteral(relation.tail().limit()), .from_end = true});
    case Case::kSample:
      return Sample(relation.sample());
    case Case::kDeduplicate:
      return Over(relation.deduplicate().input(), DeduplicateNode(relation.deduplicate()));
    case Case::kSubqueryAlias:
      return Over(relation.subquery_alias().input(), ast::Alias{relation.subquery_alias().alias()});
    case Case::kRepartition:
      return Over(relation.repartition().input(), RepartitionNode(relation.repartition()));
    case Case::kToDf:
      return Over(relation.to_df().input(), ast::ToDataFrame{Strings(relation.to_df().column_names())});
    case Case::kToSchema:
      return Over(relation.to_schema().input(), ToSchemaNode(relation.to_schema()));
    case Case::kWithColumnsRenamed:
      return Over(relation.with_columns_renamed().input(), RenameNode(relation.with_columns_renamed()));
    case Case::kFillNa:
      return Over(relation.fill_na().input(), FillNode(relation.fill_na()));
    case Case::kDropNa:
      return Over(relation.drop_na().input(), DropNullsNode(relation.drop_na()));
    case Case::kReplace:
      return Over(relation.replace().input(), ReplaceNode(relation.replace()));
    case Case::kSummary:
      return Over(relation.summary().input(), SummaryNode(relation.summary()));
    case Case::kDescribe:
      return Over(relation.describe().input(),
                  ast::Summary{Strings(relation.describe().cols()), {"count", "mean", "stddev", "min", "max"}});
    case Case::kShowString:
      return Report(relation.show_string());
    case Case::kHtmlString:
      return Report(relation.html_string());
    case Case::kCov:
      return Report(relation.cov());
    case Case::kCorr:
      return Report(relation.corr());
    case Case::kApproxQuantile:
      return Report(relation.approx_quantile());
    case Case::kCrosstab:
      return Report(relation.crosstab());
    case Case::kFreqItems:
      return Report(relation.freq_items());
    case Case::kSampleBy:
      return Report(relation.sample_by());
    case Case::kCollectMetrics:
      return Observe(relation.collect_metrics(), relation.common().plan_id());
    case Case::kTranspose:
      return Report(relation.transpose());
    default:
      return SqlError(kInvalidPlan, "A relation is missing.");
  }
}

StatusOr<RelationPtr> Translator::Over(const pb::Relation& input, StatusOr<RelationNode> node) {
  if (!node.ok()) return node.status();
  HEARTH_ASSIGN_OR_RETURN(RelationPtr below, Relation(input));
  return ast::MakeRelation(*std::move(node), {std::move(below)});
}

StatusOr<RelationPtr> Translator::Over(const pb::Relation& left, const pb::Relation& right,
                                       StatusOr<RelationNode> node) {
  if (!node.ok()) return node.status();
  HEARTH_ASSIGN_OR_RETURN(RelationPtr first, Relation(left));
  HEARTH_ASSIGN_OR_RETURN(RelationPtr second, Relation(right));
  return ast::MakeRelation(*std::move(node), {std::move(first), std::move(second)});
}

// The parts of a randomSplit() run apart, and must still draw for the same rows in the same order.
StatusOr<RelationPtr> Translator::Sample(const pb::Sample& sample) {
  HEARTH_ASSIGN_OR_RETURN(RelationPtr input, Relation(sample.input()));
  if (sample.deterministic_order()) {
    HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request_.Analyze(input));
    ast::Sort sort{.global = false, .ordinals = true};
    for (int32_t i = 0; i < std::ssize(plan->output); ++i) {
      if (IsOrderable(plan->output[i].type)) sort.keys.push_back({IntLiteral(i + 1)});
    }
    if (!sort.keys.empty()) input = ast::MakeRelation(std::move(sort), {input});
  }
  return ast::MakeRelation(ast::Sample{sample.lower_bound(), sample.upper_bound(), sample.with_replacement(),
                                       sample.has_seed() ? std::optional(sample.seed()) : std::nullopt},
                           {std::move(input)});
}

StatusOr<ast::Statement> Translator::Sql(const pb::SQL& sql) {
  ast::WithParameters parameters;
  HEARTH_ASSIGN_OR_RETURN(parameters.positional, Expressions(sql.pos_arguments()));
  for (const pb::NamedExpression& argument : sql.named_arguments()) {
    HEARTH_ASSIGN_OR_RETURN(parameters.named[argument.key()], Expression(argument.value()));
  }
  return request_.Parse(sql.query(), parameters);
}

// spark.sql("SELECT * FROM {frame}", frame=...) sends each frame under a made-up name.
StatusOr<ast::Statement> Translator::SqlOverFrames(const pb::WithRelations& with) {
  ast::With tables;
  for (const pb::Relation& reference : with.references()) {
    if (!reference.has_subquery_alias()) return SqlError(kInvalidPlan, "A frame that SQL refers to has no name.");
    HEARTH_ASSIGN_OR_RETURN(RelationPtr frame, Relation(reference.subquery_alias().input()));
    tables.tables.push_back({reference.subquery_alias().alias(), {}, std::move(frame)});
  }
  HEARTH_ASSIGN_OR_RETURN(ast::Statement statement, Sql(with.root().sql()));
  AddCommonTables(tables, statement);
  return statement;
}

StatusOr<RelationNode> Translator::Node(const pb::Project& project) {
  HEARTH_ASSIGN_OR_RETURN(ast::Expressions columns, Expressions(project.expressions()));
  return ast::Select{.columns = std::move(columns)};
}

StatusOr<RelationNode> Translator::Node(const pb::Filter& filter) {
  HEARTH_ASSIGN_OR_RETURN(ast::ExpressionPtr condition, Expression(filter.condition()));
  return ast::Filter{std::move(condition)};
}

StatusOr<RelationNode> Translator::Node(const pb::Join& join) {
  if (join.has_join_data_type()) return SqlError(kUnsupportedFeature, "Hearth does not support joinWith().");
  ast::Join node{.using_columns = Strings(join.using_columns())};
  HEARTH_ASSIGN_OR_RETURN(node.kind, JoinKind(join.join_type()));
  if (!join.has_join_condition()) return node;
  if (!node.using_columns.empty()) return SqlError(kInvalidPlan, "A join has both a condition and columns.");
  HEARTH_ASSIGN_OR_RETURN(node.condition, Expression(join.join_condition()));
  return node;
}

StatusOr<RelationNode> Translator::Node(const pb::LateralJoin& join) {
  ast::Join node{.lateral = true};
  HEARTH_ASSIGN_OR_RETURN(node.kind, JoinKind(join.join_type()));
  if (!join.has_join_condition()) return node;
  HEARTH_ASSIGN_OR_RETURN(node.condition, Expression(join.join_condition()));
  return node;
}

StatusOr<RelationNode> Translator::Node(const pb::Sort& sort) {
  if (sort.order().empty()) return SqlError(kInvalidPlan, "A sort has no keys.");
  HEARTH_ASSIGN_OR_RETURN(std::vector<ast::SortOrder> keys, SortOrders(sort.order()));
  return ast::Sort{.keys = std::move(keys), .global = sort.is_global()};
}

StatusOr<RelationNode> Translator::Node(const pb::Aggregate& aggregate) {
  using Kind = ast::Grouping::Kind;
  HEARTH_ASSIGN_OR_RETURN(ast::Expressions columns, Expressions(aggregate.grouping_expressions()));
  HEARTH_ASSIGN_OR_RETURN(ast::Expressions aggregates, Expressions(aggregate.aggregate_expressions()));
  const ast::Expressions keys = WithoutAliases(columns);
  ast::Grouping grouping;
  switch (aggregate.group_type()) {
    case pb::Aggregate::GROUP_TYPE_GROUPBY:
      for (const ast::ExpressionPtr& key : keys) grouping.items.push_back({Kind::kPlain, {{key}}});
      break;
    case pb::Aggregate::GROUP_TYPE_ROLLUP:
    case pb::Aggregate::GROUP_TYPE_CUBE:
      grouping.items.push_back(
          {aggregate.group_type() == pb::Aggregate::GROUP_TYPE_CUBE ? Kind::kCube : Kind::kRollup});
      for (const ast::ExpressionPtr& key : keys) grouping.items[0].sets.push_back({key});
      break;
    case pb::Aggregate::GROUP_TYPE_GROUPING_SETS:
      grouping = {.items = {{Kind::kSets}}, .keys = keys};
      for (const auto& set : aggregate.grouping_sets()) {
        HEARTH_ASSIGN_OR_RETURN(ast::Expressions members, Expressions(set.grouping_set()));
        grouping.items[0].sets.push_back(WithoutAliases(std::move(members)));
      }
      break;
    case pb::Aggregate::GROUP_TYPE_PIVOT: {
      ast::Pivot pivot{.group_by = std::move(columns), .aggregates = std::move(aggregates)};
      HEARTH_ASSIGN_OR_RETURN(pivot.column, Expression(aggregate.pivot().col()));
      HEARTH_ASSIGN_OR_RETURN(pivot.values, TranslateLiterals(aggregate.pivot().values()));
      return pivot;
    }
    default:
      return SqlError(kInvalidPlan, "An aggregate has no known type.");
  }
  columns.insert(columns.end(), aggregates.begin(), aggregates.end());
  return ast::Select{.columns = std::move(columns), .group_by = std::move(grouping)};
}

StatusOr<RelationNode> Translator::Node(const pb::RepartitionByExpression& repartition) {
  using Kind = ast::Repartition::Kind;
  const Repeated<pb::Expression>& keys = repartition.partition_exprs();
  if (keys.size() == 1 && keys[0].has_direct_shuffle_partition_id()) {
    HEARTH_ASSIGN_OR_RETURN(const ast::ExpressionPtr id, Expression(keys[0].direct_shuffle_partition_id().child()));
    const ast::ExpressionPtr wrapped = ast::Call("pmod", {id, IntLiteral(repartition.num_partitions())});
    return ast::Repartition{Kind::kRoundRobin,
                            {{ast::Call("coalesce", {ast::Cast(wrapped, TypeId::kInt), IntLiteral(0)})}},
                            repartition.num_partitions()};
  }
  const bool by_range = !keys.empty() && keys[0].has_sort_order();
  ast::Repartition node{keys.empty() ? Kind::kRoundRobin : by_range ? Kind::kRange : Kind::kHash};
  if (repartition.has_num_partitions()) node.partitions = repartition.num_partitions();
  for (const pb::Expression& key : keys) {
    if (by_range) {
      HEARTH_ASSIGN_OR_RETURN(node.keys.emplace_back(), SortOrder(key.sort_order()));
    } else {
      HEARTH_ASSIGN_OR_RETURN(node.keys.emplace_back().expr, Expression(key));
    }
  }
  return node;
}

StatusOr<RelationNode> Translator::Node(const pb::Drop& drop) {
  HEARTH_ASSIGN_OR_RETURN(ast::Expressions columns, Expressions(drop.columns()));
  return ast::DropColumns{Strings(drop.column_names()), std::move(columns)};
}

StatusOr<RelationNode> Translator::Node(const pb::WithColumns& with) {
  ast::WithColumns node;
  for (const pb::Expression::Alias& alias : with.aliases()) {
    HEARTH_ASSIGN_OR_RETURN(node.columns.emplace_back(), Alias(alias));
  }
  return node;
}

StatusOr<RelationNode> Translator::Node(const pb::Hint& hint) {
  ast::Hint node{hint.name()};
  for (const pb::Expression& parameter : hint.parameters()) {
    const bool is_name = parameter.literal().has_string();
    HEARTH_ASSIGN_OR_RETURN(node.args.emplace_back(),
                            is_name ? NamedColumn(parameter.literal().string()) : Expression(parameter));
  }
  return node;
}

StatusOr<RelationNode> Translator::Node(const pb::Unpivot& unpivot) {
  ast::Unpivot node{.name_column = unpivot.variable_column_name(), .value_columns = {unpivot.value_column_name()}};
  HEARTH_ASSIGN_OR_RETURN(node.ids, Expressions(unpivot.ids()));
  if (!unpivot.has_values()) return node;
  HEARTH_ASSIGN_OR_RETURN(const ast::Expressions values, Expressions(unpivot.values().values()));
  node.groups.emplace();
  for (const ast::ExpressionPtr& value : values) node.groups->push_back({{value}});
  return node;
}

StatusOr<RelationNode> Translator::Node(const pb::UnresolvedTableValuedFunction& function) {
  ast::TableFunction node;
  HEARTH_ASSIGN_OR_RETURN(node.name, ParseMultipartName(function.function_name()));
  HEARTH_ASSIGN_OR_RETURN(node.args, Expressions(function.arguments()));
  return node;
}

}  // namespace hearth::connect
