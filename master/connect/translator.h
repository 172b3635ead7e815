#pragma once

#include <map>
#include <span>

#include "master/connect/messages.h"
#include "master/session/session.h"
#include "proto/connect/relations.pb.h"

namespace hearth::connect {

class ClientSession;

template <typename Item>
using Repeated = google::protobuf::RepeatedPtrField<Item>;

// Turns one request's relations and commands into the tree that SQL also becomes. Catalog calls and show() run as they
// are met, and become their results. Recurses as deep as the plan.
class Translator {
 public:
  Translator(const Request& request, ClientSession& session) : request_(request), session_(session) {}

  // relations.cc
  StatusOr<ast::RelationPtr> Relation(const pb::Relation& relation);
  // From a serialized relation.
  StatusOr<ast::RelationPtr> Relation(std::string_view bytes);
  // As Relation, except that SQL text may be any statement.
  StatusOr<ast::Statement> Statement(const pb::Relation& relation);

  // commands.cc. For views and writes.
  StatusOr<ast::StatementNode> Command(const pb::Command& command);

  // What the observe() calls met so far ask for.
  struct Observation {
    std::string name;
    int64_t plan_id = 0;
    ast::RelationPtr metrics;  // Gives one row.
  };
  const std::vector<Observation>& observations() const { return observations_; }

 private:
  // relations.cc
  StatusOr<ast::RelationPtr> WithoutId(const pb::Relation& relation);
  StatusOr<ast::RelationPtr> Over(const pb::Relation& input, StatusOr<ast::RelationNode> node);
  StatusOr<ast::RelationPtr> Over(const pb::Relation& left, const pb::Relation& right,
                                  StatusOr<ast::RelationNode> node);
  StatusOr<ast::RelationPtr> Sample(const pb::Sample& sample);
  StatusOr<ast::Statement> Sql(const pb::SQL& sql);
  StatusOr<ast::Statement> SqlOverFrames(const pb::WithRelations& with);
  StatusOr<ast::RelationNode> Node(const pb::Project& project);
  StatusOr<ast::RelationNode> Node(const pb::Filter& filter);
  StatusOr<ast::RelationNode> Node(const pb::Join& join);
  StatusOr<ast::RelationNode> Node(const pb::LateralJoin& join);
  StatusOr<ast::RelationNode> Node(const pb::Sort& sort);
  StatusOr<ast::RelationNode> Node(const pb::Aggregate& aggregate);
  StatusOr<ast::RelationNode> Node(const pb::RepartitionByExpression& repartition);
  StatusOr<ast::RelationNode> Node(const pb::Drop& drop);
  StatusOr<ast::RelationNode> Node(const pb::WithColumns& with);
  StatusOr<ast::RelationNode> Node(const pb::Hint& hint);
  StatusOr<ast::RelationNode> Node(const pb::Unpivot& unpivot);
  StatusOr<ast::RelationNode> Node(const pb::UnresolvedTableValuedFunction& function);

  // as_of_join.cc
  StatusOr<ast::RelationPtr> AsOfJoin(const pb::AsOfJoin& join);

  // inputs.cc
  StatusOr<ast::RelationPtr> Input(const pb::Read& read);
  StatusOr<ast::RelationPtr> Input(const pb::LocalRelation& local);
  StatusOr<ast::RelationPtr> Input(const pb::ChunkedCachedLocalRelation& uploaded);
  StatusOr<ast::RelationPtr> Input(const pb::CachedRemoteRelation& kept);
  StatusOr<ast::RelationPtr> Input(const pb::Range& range);

  // reports.cc
  StatusOr<ast::RelationPtr> Report(const pb::ShowString& show);
  StatusOr<ast::RelationPtr> Report(const pb::HtmlString& html);
  StatusOr<ast::RelationPtr> Report(const pb::StatCov& covariance);
  StatusOr<ast::RelationPtr> Report(const pb::StatCorr& correlation);
  StatusOr<ast::RelationPtr> Report(const pb::StatApproxQuantile& quantiles);
  StatusOr<ast::RelationPtr> Report(const pb::StatCrosstab& crosstab);
  StatusOr<ast::RelationPtr> Report(const pb::StatFreqItems& items);
  StatusOr<ast::RelationPtr> Report(const pb::StatSampleBy& sample);
  StatusOr<ast::RelationPtr> Report(const pb::Transpose& transpose);
  StatusOr<ast::RelationPtr> Observe(const pb::CollectMetrics& collect, int64_t plan_id);
  StatusOr<ResultTable> FirstRows(const pb::Relation& input, int32_t count);

  // commands.cc
  StatusOr<ResultTable> CallCatalog(const pb::Catalog& call);
  StatusOr<ast::RelationPtr> CreateTable(const pb::Relation& relation);
  StatusOr<ast::StatementNode> Command(const pb::CreateDataFrameViewCommand& view);

  // writes.cc
  StatusOr<ast::StatementNode> Command(const pb::WriteOperation& write);
  StatusOr<ast::StatementNode> Command(const pb::WriteOperationV2& write);

  // expressions.cc
  StatusOr<ast::ExpressionPtr> Expression(const pb::Expression& expression);
  StatusOr<ast::Expressions> Expressions(const Repeated<pb::Expression>& expressions);
  StatusOr<ast::ExpressionPtr> WithArgs(ast::Expression parent, std::initializer_list<const pb::Expression*> args);
  StatusOr<ast::ExpressionPtr> Function(const pb::Expression::UnresolvedFunction& function);
  StatusOr<ast::ExpressionPtr> Alias(const pb::Expression::Alias& alias);
  StatusOr<ast::ExpressionPtr> Cast(const pb::Expression::Cast& cast);
  StatusOr<ast::ExpressionPtr> Window(const pb::Expression::Window& window);
  StatusOr<ast::ExpressionPtr> Subquery(const pb::SubqueryExpression& subquery);
  StatusOr<ast::SortOrder> SortOrder(const pb::Expression::SortOrder& order);
  StatusOr<std::vector<ast::SortOrder>> SortOrders(const Repeated<pb::Expression::SortOrder>& orders);

  const Request& request_;
  ClientSession& session_;
  // The frames that subqueries may name, by plan id.
  std::map<int64_t, ast::RelationPtr> references_;
  std::vector<Observation> observations_;
};

// expressions.cc
StatusOr<ast::ExpressionPtr> NamedColumn(std::string_view name);

// pandas_functions.cc. Null unless `name` is one of the functions that only the pandas API calls.
StatusOr<ast::ExpressionPtr> PandasFunction(std::string_view name, const ast::Expressions& args);

// literals.cc
StatusOr<ast::ExpressionPtr> TranslateLiteral(const pb::Expression::Literal& literal);
StatusOr<ast::Expressions> TranslateLiterals(const Repeated<pb::Expression::Literal>& literals);
Status LiteralToProto(const Type& type, const Value& value, pb::Expression::Literal& out);
ast::ExpressionPtr IntLiteral(int32_t value);
ast::ExpressionPtr LongLiteral(int64_t value);

// inputs.cc
ast::RelationPtr RelationOf(ResultTable table);
// One row of one column.
ResultTable SingleValue(std::string name, const Type& type, const Value& value);
// Moves the option "path" among the paths.
StatusOr<SourceSpec> MakeSourceSpec(std::string_view format, const Repeated<pb::Option>& options,
                                    std::vector<std::string> paths);
StatusOr<Schema> SchemaFromProto(const pb::DataType& type);
StorageLevel StorageLevelFromProto(const pb::StorageLevel& level);
inline std::vector<std::string> Strings(const Repeated<std::string>& items) { return {items.begin(), items.end()}; }

}  // namespace hearth::connect
