// Plans a table's scan on the master, and reads its partitions on the workers.

#include "absl/strings/str_join.h"
#include "common/base/shared_errors.h"
#include "common/sources/jdbc/converter.h"
#include "common/sources/jdbc/jdbc.h"
#include "common/sources/jdbc/partitioning.h"
#include "common/sources/jdbc/pushdown.h"
#include "common/sources/jdbc/watchdog.h"
#include "common/sources/payload.h"
#include "common/sources/strings.h"

namespace hearth::jdbc {
namespace {

constexpr int64_t kBatchBytes = 4 << 20;

std::string PackSql(const Sql& sql) {
  PayloadWriter writer;
  writer.AddText(sql.text).AddInt(sql.parameters.size());
  for (const Parameter& parameter : sql.parameters) writer.AddType(parameter.type).AddValue(parameter.value);
  return writer.Finish();
}

StatusOr<Sql> UnpackSql(std::string_view bytes) {
  PayloadReader reader(bytes);
  Sql sql(reader.ReadText());
  sql.parameters.resize(reader.ReadCount());
  for (Parameter& parameter : sql.parameters) parameter = {reader.ReadType(), reader.ReadValue()};
  HEARTH_RETURN_IF_ERROR(reader.status());
  return sql;
}

Type WithSessionZone(const Type& type) {
  if (type.Is(TypeId::kArray)) return Type::Array(WithSessionZone(type.element()));
  return type.Is(TypeId::kTimestampNtz) ? TypeId::kTimestamp : type;
}

class Table final : public Source {
 public:
  explicit Table(JdbcOptions options) : options_(std::move(options)), dialect_(DialectOf(options_)) {}

  Status Open(const SourceSpec& spec, const SourceContext& context) {
    HEARTH_ASSIGN_OR_RETURN(const auto connection, dialect_.Connect(options_));
    const Watchdog watchdog(*connection, options_);
    HEARTH_RETURN_IF_ERROR(watchdog.Explain(AskDatabase(*connection)));
    HEARTH_ASSIGN_OR_RETURN(ranges_, RangePartitioning::Make(options_, columns_, context));
    for (const std::string& predicate : spec.predicates) {
      if (predicate.contains('\0')) return SqlError(kInvalidOption, "A predicate holds a NUL character.");
    }
    predicates_ = spec.predicates;
    HEARTH_RETURN_IF_ERROR(ChooseSchema(spec.schema));
    identity_ = Digest(PayloadWriter().AddOptions(options_.all).AddTexts(predicates_).AddSchema(schema_).Finish());
    return OkStatus();
  }

  const Schema& schema() const override { return schema_; }
  std::string Identity() const override { return "jdbc " + identity_; }
  std::vector<std::string> Locations() const override { return {LocationOf(options_, facts_.path)}; }
  Statistics EstimateStatistics() const override { return facts_.statistics; }

  std::string Describe() const override {
    // A query may hold secrets of its own.
    return absl::StrCat("jdbc [", dialect_.name(), "://", options_.Address(), "/", options_.database, ", ",
                        TableNameOf(options_) ? options_.relation : "a query", "]");
  }

  StatusOr<PlannedScan> PlanScan(const ScanRequest& request, const SourceContext& context) const override {
    PlannedScan scan{.job = {.format = "jdbc", .blocking = true}};
    Schema stored;
    std::vector<std::string> selected;
    for (const int field : request.fields) {
      scan.job.schema.push_back(schema_[field]);
      stored.push_back({columns_[field].name, columns_[field].type});
      selected.push_back(columns_[field].select);
    }
    const Condition filter = PushFilters(request, context, scan.pushed_filters);
    Sql query(absl::StrCat(options_.Text("preparequery"), " SELECT ",
                           selected.empty() ? "1" : absl::StrJoin(selected, ", "), " FROM ", options_.relation,
                           "\nWHERE "));
    query.Add(filter.sql);
    const bool limited = request.limit && filter.exact && options_.push_limit;
    const std::string limit = limited ? absl::StrCat(" LIMIT ", *request.limit) : "";

    HEARTH_ASSIGN_OR_RETURN(const std::vector<Sql> partitions, PartitionConditions());
    const auto bytes = static_cast<int64_t>(facts_.statistics.bytes.value_or(0) / partitions.size());
    for (const Sql& partition : partitions) {
      const Sql ending = Sql(" AND (").Add(partition).Add("\n)" + limit);
      scan.job.splits.push_back({scan.job.partitions++, PackSql(ending), bytes});
    }
    HEARTH_ASSIGN_OR_RETURN(const std::string snapshot, ShareSnapshot(scan.job));
    scan.job.payload =
        PayloadWriter().AddOptions(options_.all).AddSchema(stored).AddText(PackSql(query)).AddText(snapshot).Finish();
    return scan;
  }

 private:
  Status AskDatabase(Connection& connection) {
    const std::string query = absl::StrCat(options_.Text("preparequery"), " SELECT * FROM ", options_.relation);
    HEARTH_ASSIGN_OR_RETURN(columns_, connection.Describe(query));
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (*FindColumn(columns_, columns_[i].name, "") == i) continue;
      return SqlError(kColumnExists, "The query has two columns named `{}`. Rename one.", columns_[i].name);
    }
    if (const std::optional<TableName> name = TableNameOf(options_); name && !options_.all.contains("preparequery")) {
      HEARTH_ASSIGN_OR_RETURN(facts_, connection.Inspect(*name));
    }
    return OkStatus();
  }

  Status ChooseSchema(const std::optional<Schema>& given) {
    for (const RemoteColumn& column : columns_) {
      schema_.push_back({column.name, options_.prefer_timestamp_ntz ? column.type : WithSessionZone(column.type)});
    }
    HEARTH_ASSIGN_OR_RETURN(const Schema custom, ParseColumnTypes("customSchema", options_.Text("customschema")));
    for (const Field& field : custom) {
      HEARTH_ASSIGN_OR_RETURN(const size_t index, FindColumn(columns_, field.name, "the option `customSchema`"));
      schema_[index].type = field.type.Is(TypeId::kString) ? TypeId::kString : field.type;
      RemoteColumn& column = columns_[index];
      if (column.type.Is(TypeId::kDecimal) && !field.type.IsIntegral()) {
        // The database's numbers may have more digits than a DECIMAL.
        column = {column.name, TypeId::kString, dialect_.AsText(column.select), Filtering::kNullTests};
      }
    }
    if (!given) return OkStatus();
    RemoteColumns chosen;
    schema_.clear();
    for (const Field& field : *given) {
      HEARTH_ASSIGN_OR_RETURN(const size_t index, FindColumn(columns_, field.name, "the given schema"));
      chosen.push_back(columns_[index]);
      schema_.push_back({field.name, field.type});
    }
    columns_ = std::move(chosen);
    return OkStatus();
  }

  Condition PushFilters(const ScanRequest& request, const SourceContext& context, Exprs& pushed) const {
    constexpr size_t kMaxParameters = 30'000;
    PushdownScope scope{dialect_, {}, options_.server_zone.value_or(context.eval.time_zone)};
    for (size_t i = 0; i < request.fields.size(); ++i) {
      const RemoteColumn& column = columns_[request.fields[i]];
      const Type& type = schema_[request.fields[i]].type;
      if (type == column.type || type == WithSessionZone(column.type)) scope.columns[request.output[i].id] = &column;
    }
    Condition all{Sql("1 = 1")};
    for (const ExprPtr& filter : request.filters) {
      const bool push = options_.push_filters && all.sql.parameters.size() < kMaxParameters;
      const std::optional<Condition> condition = push ? TranslateFilter(*filter, scope) : std::nullopt;
      all.exact &= condition && condition->exact;
      if (!condition) continue;
      all.sql.Add(" AND ").Add(condition->sql);
      pushed.push_back(filter);
    }
    return all;
  }

  StatusOr<std::vector<Sql>> PartitionConditions() const {
    std::vector<Sql> conditions(predicates_.begin(), predicates_.end());
    if (conditions.empty() && ranges_) {
      HEARTH_ASSIGN_OR_RETURN(conditions, ranges_->Conditions(options_));
    }
    if (conditions.empty()) conditions.emplace_back("1 = 1");
    return conditions;
  }

  StatusOr<std::string> ShareSnapshot(ScanJob& job) const {
    if (job.partitions == 1 || options_.product != Product::kPostgres) return "";
    HEARTH_ASSIGN_OR_RETURN(const std::shared_ptr<Connection> connection, dialect_.Connect(options_));
    job.lease = connection;
    return connection->ExportSnapshot();
  }

  const JdbcOptions options_;
  const Dialect& dialect_;
  RemoteColumns columns_;
  Schema schema_;  // A field for each of `columns_`.
  TableFacts facts_;
  std::optional<RangePartitioning> ranges_;
  std::vector<std::string> predicates_;
  std::string identity_;
};

// Empty at the end.
StatusOr<Batch> NextBatch(Cursor& cursor, std::span<ColumnBuilder> builders, Watchdog& watchdog) {
  Batch batch;
  for (const int64_t full = cursor.bytes() + kBatchBytes; batch.rows < kBatchRows && cursor.bytes() < full;) {
    watchdog.NoteProgress();
    HEARTH_ASSIGN_OR_RETURN(const bool found, cursor.Next(builders));
    if (!found) break;
    ++batch.rows;
  }
  watchdog.Pause();
  for (ColumnBuilder& builder : builders) batch.columns.push_back(builder.Finish());
  return batch;
}

struct PartitionQuery {
  JdbcOptions options;
  Schema stored;
  Sql sql;
  std::string snapshot;
};

StatusOr<PartitionQuery> Unpack(const ScanJob& job, const Split& split) {
  PayloadReader reader(job.payload);
  PartitionQuery query;
  HEARTH_ASSIGN_OR_RETURN(query.options, JdbcOptions::Parse(reader.ReadOptions()));
  query.stored = reader.ReadSchema();
  HEARTH_ASSIGN_OR_RETURN(query.sql, UnpackSql(reader.ReadText()));
  HEARTH_ASSIGN_OR_RETURN(const Sql ending, UnpackSql(split.payload));
  query.sql.Add(ending);
  query.snapshot = reader.ReadText();
  HEARTH_RETURN_IF_ERROR(reader.status());
  return query;
}

StatusOr<int64_t> Stream(Connection& connection, const PartitionQuery& query, const Schema& schema,
                         const EvalContext& context, Watchdog& watchdog, const BatchConsumer& consume) {
  if (const std::string init = query.options.Text("sessioninitstatement"); !init.empty()) {
    HEARTH_RETURN_IF_ERROR(connection.Execute(init));
  }
  if (!query.snapshot.empty()) HEARTH_RETURN_IF_ERROR(connection.ImportSnapshot(query.snapshot));
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Cursor> cursor, connection.Query(query.sql, query.stored));
  if (cursor->types().size() != std::max<size_t>(schema.size(), 1)) {
    return SqlError(kInvalidOption, "The option `dbtable` or `query` is not one table or query.");
  }
  HEARTH_ASSIGN_OR_RETURN(Converter converter, Converter::Make(cursor->types(), schema, query.options, context));
  std::vector<ColumnBuilder> builders(cursor->types().begin(), cursor->types().end());
  for (bool more = true; more;) {
    HEARTH_ASSIGN_OR_RETURN(Batch batch, NextBatch(*cursor, builders, watchdog));
    if (batch.rows == 0) break;
    batch.columns.resize(schema.size());
    HEARTH_ASSIGN_OR_RETURN(batch, converter.Convert(std::move(batch)));
    HEARTH_ASSIGN_OR_RETURN(more, consume(std::move(batch)));
  }
  return cursor->bytes();
}

}  // namespace

StatusOr<SourcePtr> OpenTable(const SourceSpec& spec, const SourceContext& context) {
  HEARTH_ASSIGN_OR_RETURN(JdbcOptions options, JdbcOptions::Parse(spec.options));
  const auto table = std::make_shared<Table>(std::move(options));
  HEARTH_RETURN_IF_ERROR(table->Open(spec, context));
  return table;
}

StatusOr<int64_t> ReadPartition(const ScanJob& job, const Split& split, const EvalContext& context,
                                const Cancellation& cancellation, const BatchConsumer& consume) {
  HEARTH_ASSIGN_OR_RETURN(const PartitionQuery query, Unpack(job, split));
  HEARTH_ASSIGN_OR_RETURN(const auto connection, DialectOf(query.options).Connect(query.options));
  Watchdog watchdog(*connection, query.options, &cancellation);
  const StatusOr<int64_t> bytes = Stream(*connection, query, job.schema, context, watchdog, consume);
  return bytes.ok() ? bytes : watchdog.Explain(bytes.status());
}

}  // namespace hearth::jdbc
