// Workers fill a staging table, and the master then renames it, or copies its rows in one transaction. So a write that
// fails leaves the table as it was, and a table can be overwritten with rows that are read from it.

#include "absl/random/random.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/base/shared_errors.h"
#include "common/sources/jdbc/connection.h"
#include "common/sources/jdbc/converter.h"
#include "common/sources/jdbc/jdbc.h"
#include "common/sources/jdbc/watchdog.h"
#include "common/sources/payload.h"

namespace hearth::jdbc {
namespace {

constexpr std::string_view kUnchanged = " The table is as it was.";
constexpr std::string_view kPartlyWritten =
    " The user may not create a staging table, so each partition was written in a transaction of its own, and the rows "
    "of those that finished are in the table.";

// The type in which to send values: instants only to a column that stores instants, and wall clocks to all others.
Type SentType(const Type& ours, const Type& theirs) {
  if (ours.Is(TypeId::kArray) && theirs.Is(TypeId::kArray)) {
    return Type::Array(SentType(ours.element(), theirs.element()));
  }
  const bool wall_clock = ours.Is(TypeId::kTimestampNtz) || ours.Is(TypeId::kDate);
  if (theirs.Is(TypeId::kTimestamp)) return wall_clock ? theirs : ours;
  return ours.Is(TypeId::kTimestamp) ? TypeId::kTimestampNtz : ours;
}

class TableWrite final : public PendingWrite {
 public:
  TableWrite(JdbcOptions options, TableName table, std::unique_ptr<Connection> connection)
      : options_(std::move(options)),
        dialect_(DialectOf(options_)),
        connection_(std::move(connection)),
        table_(std::move(table)),
        staging_{table_.schema, absl::StrCat("hearth_staging_", absl::Hex(absl::Uniform<uint64_t>(absl::BitGen())))} {}

  ~TableWrite() override {
    if (!staged_) return;
    const std::string drop = "DROP TABLE IF EXISTS " + dialect_.Quote(staging_);
    if (connection_->Execute(drop).ok()) return;
    if (const auto fresh = dialect_.Connect(options_); fresh.ok()) (*fresh)->Execute(drop).IgnoreError();
  }

  // Returns false if the mode says to leave the table alone.
  StatusOr<bool> Begin(const Schema& schema, SaveMode mode) {
    const StatusOr<RemoteColumns> existing = Describe(table_);
    if (!existing.ok() && !HasClass(existing.status(), kNoRemoteTable)) return existing.status();
    exists_ = existing.ok();
    if (exists_ && mode == SaveMode::kIgnore) return false;
    if (exists_ && mode == SaveMode::kErrorIfExists) {
      return SqlError(kTableExists, "The table {} already exists. Choose the save mode append, overwrite or ignore.",
                      options_.relation);
    }
    overwrite_ = mode == SaveMode::kOverwrite;
    keeps_definition_ = exists_ && (!overwrite_ || options_.truncate);
    if (!keeps_definition_) HEARTH_RETURN_IF_ERROR(CreateStaging(schema));
    HEARTH_ASSIGN_OR_RETURN(const RemoteColumns columns, keeps_definition_ ? existing : Describe(staging_));
    Schema sent;
    for (const Field& field : schema) {
      HEARTH_ASSIGN_OR_RETURN(const size_t index, FindColumn(columns, field.name, "the rows to write"));
      absl::StrAppend(&column_list_, sent.empty() ? "" : ", ", dialect_.Quote(columns[index].name));
      sent.push_back({field.name, SentType(field.type, columns[index].type)});
    }
    if (keeps_definition_) {
      // Appending needs no right to create tables in Spark, so it must work without one here.
      if (const Status status = CopyDefinition(); !status.ok() && overwrite_) return status;
    }
    HEARTH_ASSIGN_OR_RETURN(const TableFacts facts, connection_->Inspect(exists_ ? table_ : staging_));
    location_ = LocationOf(options_, absl::StrReplaceAll(facts.path, {{staging_.table, table_.table}}));
    const std::string target = absl::StrCat(dialect_.Quote(staged_ ? staging_ : table_), " (", column_list_, ")");
    job_ = {"jdbc", PayloadWriter().AddOptions(options_.all).AddText(target).AddSchema(sent).AddInt(staged_).Finish(),
            schema};
    return true;
  }

  const WriteJob& job() const override { return job_; }
  bool retriable() const override { return false; }

  std::vector<std::string> Locations() const override { return {location_}; }

  Status Commit(const std::vector<std::string>&) override {
    if (!staged_) return OkStatus();
    const Watchdog watchdog(*connection_, options_);
    if (!keeps_definition_) return watchdog.Explain(connection_->Publish(staging_, table_, /*replace=*/exists_));
    const Status status = watchdog.Explain(CopyRows());
    if (status.ok()) return watchdog.Explain(connection_->Execute("COMMIT"));
    return AppendToMessage(status, connection_->Rollback()
                                       ? kUnchanged
                                       : " If the table's storage engine has no transactions, it is partly changed.");
  }

 private:
  StatusOr<RemoteColumns> Describe(const TableName& name) {
    return connection_->Describe("SELECT * FROM " + dialect_.Quote(name));
  }

  Status CreateStaging(Schema schema) {
    constexpr std::string_view kOption = "createTableColumnTypes";
    HEARTH_ASSIGN_OR_RETURN(const Schema custom, ParseColumnTypes(kOption, options_.Text("createtablecolumntypes")));
    RemoteColumns names;
    for (const Field& field : schema) names.push_back({.name = field.name});
    for (const Field& field : custom) {
      HEARTH_ASSIGN_OR_RETURN(const size_t index, FindColumn(names, field.name, absl::StrCat("`", kOption, "`")));
      schema[index].type = field.type;
    }
    std::vector<std::string> definitions;
    for (const Field& field : schema) {
      definitions.push_back(absl::StrCat(dialect_.Quote(field.name), " ", dialect_.TypeName(field.type),
                                         field.nullable ? " NULL" : " NOT NULL"));
    }
    return Stage(absl::StrCat("(", absl::StrJoin(definitions, ", "), ") ", options_.Text("createtableoptions")));
  }

  // The outer join drops NOT NULL, as the table may fill in such values itself.
  Status CopyDefinition() {
    return Stage(absl::StrCat("AS SELECT ", column_list_, " FROM (SELECT 1 AS hearth_one) hearth_row LEFT JOIN ",
                              dialect_.Quote(table_), " ON 1 = 0 LIMIT 0"));
  }

  Status Stage(std::string_view definition) {
    const Status status =
        connection_->Execute(absl::StrCat("CREATE TABLE ", dialect_.Quote(staging_), " ", definition));
    staged_ = status.ok();
    return status;
  }

  Status CopyRows() {
    const std::string table = dialect_.Quote(table_);
    HEARTH_RETURN_IF_ERROR(connection_->Execute("START TRANSACTION"));
    if (overwrite_) HEARTH_RETURN_IF_ERROR(connection_->Execute(dialect_.EmptyTable(table, options_.cascade_truncate)));
    return connection_->Execute(absl::StrCat("INSERT INTO ", table, " (", column_list_, ") SELECT ", column_list_,
                                             " FROM ", dialect_.Quote(staging_)));
  }

  const JdbcOptions options_;
  const Dialect& dialect_;
  const std::unique_ptr<Connection> connection_;
  const TableName table_;
  const TableName staging_;
  std::string column_list_;
  std::string location_;
  WriteJob job_;
  bool exists_ = false;
  bool overwrite_ = false;
  bool keeps_definition_ = false;
  bool staged_ = false;
};

class TableWriter final : public PartitionWriter {
 public:
  Status Open(const WriteJob& job, const EvalContext& context) {
    PayloadReader reader(job.payload);
    HEARTH_ASSIGN_OR_RETURN(options_, JdbcOptions::Parse(reader.ReadOptions()));
    target_ = reader.ReadText();
    sent_ = reader.ReadSchema();
    staged_ = reader.ReadInt() != 0;
    HEARTH_RETURN_IF_ERROR(reader.status());
    std::vector<Type> types;
    for (const Field& field : job.schema) types.push_back(field.type);
    HEARTH_ASSIGN_OR_RETURN(converter_, Converter::Make(types, sent_, options_, context));
    return OkStatus();
  }

  Status Write(const Batch& batch) override { return batch.rows == 0 ? OkStatus() : Explain(Send(batch)); }

  StatusOr<std::string> Finish() override {
    if (connection_ && !staged_) HEARTH_RETURN_IF_ERROR(Explain(connection_->Execute("COMMIT")));
    connection_.reset();
    return "";
  }

 private:
  Status Send(const Batch& batch) {
    if (!connection_) {
      HEARTH_ASSIGN_OR_RETURN(connection_, DialectOf(options_).Connect(options_));
      HEARTH_RETURN_IF_ERROR(connection_->PrepareToInsert());
      if (!staged_) HEARTH_RETURN_IF_ERROR(connection_->Execute("START TRANSACTION"));
    }
    HEARTH_ASSIGN_OR_RETURN(const Batch converted, converter_.Convert(batch));
    const Watchdog watchdog(*connection_, options_);
    return watchdog.Explain(connection_->Insert(target_, sent_, converted));
  }

  Status Explain(const Status& status) const {
    return status.ok() ? status : AppendToMessage(status, staged_ ? kUnchanged : kPartlyWritten);
  }

  JdbcOptions options_;
  std::string target_;
  Schema sent_;
  bool staged_ = false;
  Converter converter_;
  std::unique_ptr<Connection> connection_;  // Opened for the first row.
};

Status CheckRequest(const WriteRequest& request, const Dialect& dialect) {
  if (!request.target.partition_columns.empty() || !request.static_partition.empty()) {
    return SqlError(kUnsupportedFeature, "A write to a database cannot be partitioned by columns.");
  }
  if (!request.target.schema || request.target.schema->empty()) {
    return SqlError(kInvalidOption, "A write to a database needs at least one column.");
  }
  for (const Field& field : *request.target.schema) {
    if (field.name.contains('\0')) return SqlError(kInvalidOption, "A column's name holds a NUL character.");
    if (!dialect.TypeName(field.type).empty()) continue;
    return SqlError(kTypeNotStorable, "The column `{}` is {}, for which {} has no type.", field.name,
                    field.type.ToSql(), dialect.name());
  }
  return OkStatus();
}

}  // namespace

StatusOr<std::unique_ptr<PendingWrite>> BeginTableWrite(const WriteRequest& request) {
  HEARTH_ASSIGN_OR_RETURN(JdbcOptions options, JdbcOptions::Parse(request.target.options));
  HEARTH_RETURN_IF_ERROR(CheckRequest(request, DialectOf(options)));
  std::optional<TableName> table = TableNameOf(options);
  if (!table) return SqlError(kInvalidOption, "To write, the option `dbtable` must be the name of a table.");
  HEARTH_ASSIGN_OR_RETURN(auto connection, DialectOf(options).Connect(options));
  auto write = std::make_unique<TableWrite>(std::move(options), *std::move(table), std::move(connection));
  HEARTH_ASSIGN_OR_RETURN(const bool needed, write->Begin(*request.target.schema, request.mode));
  if (!needed) return nullptr;
  return write;
}

StatusOr<std::unique_ptr<PartitionWriter>> OpenTableWriter(const WriteJob& job, const EvalContext& context) {
  auto writer = std::make_unique<TableWriter>();
  HEARTH_RETURN_IF_ERROR(writer->Open(job, context));
  return writer;
}

}  // namespace hearth::jdbc
