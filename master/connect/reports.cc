// show(), transpose(), observe() and the statistics of DataFrame.stat, in terms of ordinary queries.
#include <cmath>
#include <limits>

#include "common/column/builder.h"
#include "common/functions/coercion.h"
#include "common/settings/spark_keys.h"
#include "master/connect/errors.h"
#include "master/connect/show.h"
#include "master/connect/translator.h"

namespace hearth::connect {
namespace {

using ast::Call;
using ast::ExpressionPtr;
using ast::RelationPtr;

constexpr int32_t kMaxInt = std::numeric_limits<int32_t>::max();

int32_t RowsToShow(int32_t asked) { return std::clamp(asked, 0, kMaxInt - 1); }

ExpressionPtr DoubleLiteral(double value) { return ast::Literal(TypeId::kDouble, Value::Real(value)); }

StatusOr<ExpressionPtr> ColumnAs(std::string_view name, TypeId type) {
  HEARTH_ASSIGN_OR_RETURN(ExpressionPtr column, NamedColumn(name));
  return ast::Cast(std::move(column), type);
}

// Spark counts NULL as 0 in these.
StatusOr<ast::RelationNode> PairStatistic(std::string function, std::string name, std::string_view first,
                                          std::string_view second, double undefined) {
  ast::Expressions args;
  for (const std::string_view column : {first, second}) {
    HEARTH_ASSIGN_OR_RETURN(ExpressionPtr number, ColumnAs(column, TypeId::kDouble));
    args.push_back(Call("coalesce", {std::move(number), DoubleLiteral(0)}));
  }
  ExpressionPtr statistic = Call("coalesce", {Call(std::move(function), std::move(args)), DoubleLiteral(undefined)});
  return ast::Select{.columns = {ast::As(std::move(statistic), std::move(name))}};
}

// One row, with an array of the values that make up at least `support` of the rows.
RelationPtr FrequentValues(RelationPtr input, const ExpressionPtr& column, double support, std::string name) {
  const ExpressionPtr count = Call("count", {IntLiteral(1)});
  ast::Expression total = *Call("sum", {count});
  total.window = std::make_shared<const ast::WindowSpec>();
  RelationPtr counted = ast::MakeRelation(
      ast::Select{.columns = {ast::As(column, "value"), ast::As(Call("/", {count, ast::Share(total)}), "share")},
                  .group_by = ast::Grouping{{{ast::Grouping::Kind::kPlain, {{column}}}}}},
      {std::move(input)});
  RelationPtr frequent = ast::MakeRelation(ast::Filter{Call(">=", {ast::ColumnRef({"share"}), DoubleLiteral(support)})},
                                           {std::move(counted)});
  // In a struct, since collect_list would drop NULL.
  ExpressionPtr boxed = Call("collect_list", {Call("struct", {ast::ColumnRef({"value"})})});
  ExpressionPtr values =
      ast::Share({.kind = ast::ExpressionKind::kExtract, .args = {std::move(boxed), ast::StringLiteral("value")}});
  return ast::MakeRelation(ast::Select{.columns = {ast::As(std::move(values), std::move(name))}},
                           {std::move(frequent)});
}

constexpr int32_t kMaxTransposedRows = 500;

StatusOr<Type> CommonValueType(const Schema& values, bool ansi) {
  constexpr ErrorClass kNoCommonType{"TRANSPOSE_NO_LEAST_COMMON_TYPE", "42K09", ErrorKind::kAnalysis};
  Type common = values.empty() ? TypeId::kString : values[0].type;
  for (const Field& field : values) {
    std::optional<Type> wider = CommonType(common, field.type, ansi);
    if (!wider) return SqlError(kNoCommonType, "{} and {} have no common type.", common.ToSql(), field.type.ToSql());
    common = *std::move(wider);
  }
  return common;
}

// The first column names the new columns, and the others, all of `type`, become rows.
ResultTable Transposed(const ResultTable& table, const Type& type) {
  Schema schema = {{"key", TypeId::kString, false}};
  for (size_t row = 0; row < table.rows.rows; ++row) {
    schema.push_back({std::string(table.rows.columns[0]->TextAt(row)), type});
  }
  std::vector<std::vector<Value>> rows;
  for (size_t column = 1; column < table.schema.size(); ++column) {
    rows.push_back({Value::Text(table.schema[column].name)});
    for (size_t row = 0; row < table.rows.rows; ++row) rows.back().push_back(table.rows.columns[column]->ValueAt(row));
  }
  return {schema, BatchFromRows(schema, rows)};
}

}  // namespace

StatusOr<ResultTable> Translator::FirstRows(const pb::Relation& input, int32_t count) {
  HEARTH_ASSIGN_OR_RETURN(const RelationPtr first, Over(input, ast::Limit{.count = IntLiteral(count)}));
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request_.Analyze(first));
  HEARTH_ASSIGN_OR_RETURN(ResultTable table, request_.Collect(plan));
  for (Field& field : table.schema) field.type = PrintedType(field.type, request_.settings());
  return table;
}

StatusOr<RelationPtr> Translator::Report(const pb::ShowString& show) {
  const int32_t count = RowsToShow(show.num_rows());
  HEARTH_ASSIGN_OR_RETURN(const ResultTable table, FirstRows(show.input(), count + 1));
  const ShowOptions options{static_cast<size_t>(count), show.truncate(), request_.eval().time_zone};
  const std::string text = (show.vertical() ? ShowVertical : ShowTable)(table.schema, table.rows, options);
  return RelationOf(SingleValue("show_string", TypeId::kString, Value::Text(text)));
}

StatusOr<RelationPtr> Translator::Report(const pb::HtmlString& html) {
  const int32_t count = RowsToShow(html.num_rows());
  HEARTH_ASSIGN_OR_RETURN(const ResultTable table, FirstRows(html.input(), count + 1));
  const ShowOptions options{static_cast<size_t>(count), html.truncate(), request_.eval().time_zone};
  return RelationOf(
      SingleValue("html_string", TypeId::kString, Value::Text(ShowHtml(table.schema, table.rows, options))));
}

StatusOr<RelationPtr> Translator::Report(const pb::StatCov& covariance) {
  return Over(covariance.input(), PairStatistic("covar_samp", "cov", covariance.col1(), covariance.col2(), 0));
}

StatusOr<RelationPtr> Translator::Report(const pb::StatCorr& correlation) {
  if (correlation.has_method() && correlation.method() != "pearson") {
    return SqlError(kUnsupportedFeature, "The only method of correlation is pearson.");
  }
  return Over(correlation.input(), PairStatistic("corr", "corr", correlation.col1(), correlation.col2(), std::nan("")));
}

StatusOr<RelationPtr> Translator::Report(const pb::StatApproxQuantile& quantiles) {
  ast::Expressions probabilities;
  for (const double probability : quantiles.probabilities()) probabilities.push_back(DoubleLiteral(probability));
  const double error = quantiles.relative_error();
  const int32_t accuracy = error > 1.0 / kMaxInt ? static_cast<int32_t>(std::ceil(1 / error)) : kMaxInt;
  const ExpressionPtr none = ast::Literal(Type::Array(TypeId::kDouble, false), Value::List({}));
  ast::Expressions columns;
  for (const std::string& name : quantiles.cols()) {
    HEARTH_ASSIGN_OR_RETURN(ExpressionPtr number, ColumnAs(name, TypeId::kDouble));
    ExpressionPtr present = Call("nanvl", {std::move(number), ast::Literal(TypeId::kDouble, Value())});
    ExpressionPtr found =
        Call("percentile_approx", {std::move(present), Call("array", probabilities), IntLiteral(accuracy)});
    columns.push_back(Call("coalesce", {std::move(found), none}));
  }
  return Over(quantiles.input(), ast::Select{.columns = {ast::As(Call("array", columns), "approx_quantile")}});
}

StatusOr<RelationPtr> Translator::Report(const pb::StatCrosstab& crosstab) {
  HEARTH_ASSIGN_OR_RETURN(const ExpressionPtr down, ColumnAs(crosstab.col1(), TypeId::kString));
  HEARTH_ASSIGN_OR_RETURN(const ExpressionPtr across, ColumnAs(crosstab.col2(), TypeId::kString));
  const ExpressionPtr null = ast::StringLiteral("null");
  const std::string corner = absl::StrCat(crosstab.col1(), "_", crosstab.col2());
  const ast::Pivot pivot{.group_by = ast::Expressions{ast::As(Call("coalesce", {down, null}), corner)},
                         .column = Call("coalesce", {Call("replace", {across, ast::StringLiteral("`")}), null}),
                         .aggregates = {Call("count", {IntLiteral(1)})}};
  HEARTH_ASSIGN_OR_RETURN(RelationPtr counts, Over(crosstab.input(), pivot));
  return ast::MakeRelation(ast::FillNulls{{}, {LongLiteral(0)}}, {std::move(counts)});
}

StatusOr<RelationPtr> Translator::Report(const pb::StatFreqItems& items) {
  HEARTH_ASSIGN_OR_RETURN(const RelationPtr input, Relation(items.input()));
  RelationPtr all = ast::MakeRelation(ast::OneRow{});
  for (const std::string& name : items.cols()) {
    HEARTH_ASSIGN_OR_RETURN(const ExpressionPtr column, NamedColumn(name));
    RelationPtr one = FrequentValues(input, column, items.has_support() ? items.support() : 0.01, name + "_freqItems");
    all = ast::MakeRelation(ast::Join{.kind = ast::Join::Kind::kCross}, {std::move(all), std::move(one)});
  }
  return all;
}

StatusOr<RelationPtr> Translator::Report(const pb::StatSampleBy& sample) {
  HEARTH_ASSIGN_OR_RETURN(const ExpressionPtr column, Expression(sample.col()));
  ast::Expressions branches;
  for (const auto& stratum : sample.fractions()) {
    if (!(stratum.fraction() >= 0 && stratum.fraction() <= 1)) {
      return SqlError(kInvalidPlan, "Fractions must be between 0 and 1, but one is {}.", stratum.fraction());
    }
    HEARTH_ASSIGN_OR_RETURN(ExpressionPtr value, TranslateLiteral(stratum.stratum()));
    branches.push_back(Call("<=>", {column, std::move(value)}));
    branches.push_back(DoubleLiteral(stratum.fraction()));
  }
  ExpressionPtr fraction = branches.empty() ? DoubleLiteral(0) : Call("when", std::move(branches));
  return Over(sample.input(),
              ast::Filter{Call("<", {Call("rand", {LongLiteral(sample.seed())}), std::move(fraction)})});
}

StatusOr<RelationPtr> Translator::Report(const pb::Transpose& transpose) {
  constexpr ErrorClass kBadIndex{"TRANSPOSE_INVALID_INDEX_COLUMN", "42804", ErrorKind::kAnalysis};
  constexpr ErrorClass kTooManyRows{"TRANSPOSE_EXCEED_ROW_LIMIT", "54006", ErrorKind::kAnalysis};
  HEARTH_ASSIGN_OR_RETURN(RelationPtr input, Relation(transpose.input()));
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr whole, request_.Analyze(input));
  HEARTH_ASSIGN_OR_RETURN(ast::Expressions index, Expressions(transpose.index_columns()));
  if (index.empty() && !whole->output.empty()) index = {ast::ColumnRef({whole->output[0].name})};
  if (index.size() != 1) return SqlError(kBadIndex, "transpose() needs exactly one index column.");

  HEARTH_ASSIGN_OR_RETURN(const PlanPtr values,
                          request_.Analyze(ast::MakeRelation(ast::DropColumns{{}, index}, {input})));
  HEARTH_ASSIGN_OR_RETURN(const Type type, CommonValueType(SchemaOf(values->output), request_.eval().ansi));
  ast::Expressions columns = {ast::Cast(index[0], TypeId::kString)};
  for (const Attribute& value : values->output) {
    columns.push_back(ast::As(ast::Cast(ast::ColumnRef({value.name}), type), value.name));
  }
  input = ast::MakeRelation(ast::Filter{Call("isnotnull", index)}, {input});
  input = ast::MakeRelation(ast::Sort{.keys = {{index[0]}}}, {input});
  input = ast::MakeRelation(ast::Limit{.count = IntLiteral(kMaxTransposedRows + 1)}, {input});
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request_.Analyze(ast::MakeRelation(ast::Select{columns}, {input})));
  HEARTH_ASSIGN_OR_RETURN(const ResultTable table, request_.Collect(plan));
  if (table.rows.rows > kMaxTransposedRows) {
    return SqlError(kTooManyRows, "transpose() takes at most {} rows.", kMaxTransposedRows);
  }
  return RelationOf(Transposed(table, type));
}

StatusOr<RelationPtr> Translator::Observe(const pb::CollectMetrics& collect, int64_t plan_id) {
  HEARTH_ASSIGN_OR_RETURN(RelationPtr input, Relation(collect.input()));
  HEARTH_ASSIGN_OR_RETURN(ast::Expressions metrics, Expressions(collect.metrics()));
  const ast::Select aggregate{.columns = std::move(metrics), .group_by = ast::Grouping{}};
  observations_.push_back({collect.name(), plan_id, ast::MakeRelation(aggregate, {input})});
  return input;
}

}  // namespace hearth::connect
