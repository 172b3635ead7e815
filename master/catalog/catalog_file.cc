#include "master/catalog/catalog_file.h"

#include "common/functions/text/numbers.h"
#include "master/sql/parser.h"

namespace hearth {
namespace {

using Row = Sqlite::Row;

constexpr std::string_view kDefinitions[] = {
    "CREATE TABLE databases (name TEXT PRIMARY KEY, comment TEXT, location TEXT)",
    "CREATE TABLE database_properties (database TEXT REFERENCES databases ON DELETE CASCADE, key TEXT, value TEXT,"
    " PRIMARY KEY (database, key))",
    "CREATE TABLE tables (id INTEGER PRIMARY KEY, database TEXT REFERENCES databases ON DELETE CASCADE, name TEXT,"
    " kind TEXT, comment TEXT, created_micros INTEGER, format TEXT, location TEXT, view_sql TEXT, view_database TEXT,"
    " analyzed_bytes INTEGER, analyzed_rows INTEGER, UNIQUE (database, name))",
    "CREATE TABLE table_properties (table_id INTEGER REFERENCES tables ON DELETE CASCADE, is_option INTEGER, key TEXT,"
    " value TEXT, PRIMARY KEY (table_id, is_option, key))",
    "CREATE TABLE columns (table_id INTEGER REFERENCES tables ON DELETE CASCADE, position INTEGER, name TEXT,"
    " type TEXT, nullable INTEGER, comment TEXT, default_sql TEXT, is_partition INTEGER, name_in_query TEXT,"
    " PRIMARY KEY (table_id, position))",
    "CREATE TABLE column_statistics (table_id INTEGER REFERENCES tables ON DELETE CASCADE, name TEXT, min TEXT,"
    " max TEXT, null_count INTEGER, distinct_count INTEGER, average_length INTEGER, max_length INTEGER,"
    " PRIMARY KEY (table_id, name))",
};

Value Text(std::string_view text) { return Value::Text(text); }
Value Integer(int64_t value) { return Value::Integer(value); }
Value TextOrNull(const std::optional<std::string>& text) { return text ? Text(*text) : Value(); }
std::optional<std::string> OptionalText(const Value& value) {
  return value.is_null() ? std::nullopt : std::optional(value.text());
}

// Bounds are kept as text, since SQLite's numbers hold neither 128 bits nor NaN.
Value BoundToText(const Value& bound) {
  if (bound.kind() == Value::Kind::kInteger) return Text(DecimalToString(bound.integer(), 0));
  return bound.kind() == Value::Kind::kReal ? Text(DoubleToString(bound.real())) : Value();
}

Value BoundFromText(const Value& text, const Type& type) {
  if (text.is_null()) return {};
  if (type.IsReal()) return Value::Real(ParseDouble(text.text()).value_or(0));
  return Value::Integer(ParseDecimal(text.text(), Type::kMaxPrecision, 0).value_or(0));
}

Status InsertRow(Sqlite& sqlite, std::string_view table, const Row& row) {
  std::string sql = absl::StrCat("INSERT INTO ", table, " VALUES (?");
  for (size_t i = 1; i < row.size(); ++i) sql += ", ?";
  return sqlite.Execute(sql + ")", row);
}

Status InsertColumns(Sqlite& sqlite, const Value& id, const Table& table) {
  for (int64_t i = 0; i < table.columns.size(); ++i) {
    const auto& [field, comment, default_sql] = table.columns[i];
    HEARTH_RETURN_IF_ERROR(
        InsertRow(sqlite, "columns",
                  {id, Integer(i), Text(field.name), Text(TypeToDdl(field.type)), Integer(field.nullable),
                   TextOrNull(comment), TextOrNull(default_sql), Integer(table.IsPartitionColumn(field.name)),
                   table.is_view() ? Text(table.view.columns[i]) : Value()}));
  }
  if (!table.analysis) return OkStatus();
  for (const auto& [name, found] : table.analysis->columns) {
    HEARTH_RETURN_IF_ERROR(
        InsertRow(sqlite, "column_statistics",
                  {id, Text(name), BoundToText(found.min), BoundToText(found.max), Integer(found.nulls),
                   Integer(found.distinct), Integer(found.average_length), Integer(found.max_length)}));
  }
  return OkStatus();
}

Status LoadColumns(Sqlite& sqlite, const Value& id, Table& table) {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Row> columns,
                          sqlite.Query("SELECT name, type, nullable, comment, default_sql, is_partition, name_in_query"
                                       " FROM columns WHERE table_id = ? ORDER BY position",
                                       {id}));
  for (const Row& row : columns) {
    HEARTH_ASSIGN_OR_RETURN(Type type, ParseDataType(row[1].text()));
    table.columns.push_back(
        {{row[0].text(), std::move(type), row[2].int64() != 0}, OptionalText(row[3]), OptionalText(row[4])});
    if (row[5].int64() != 0) table.source.partition_columns.push_back(row[0].text());
    if (table.is_view()) table.view.columns.push_back(row[6].text());
  }
  return OkStatus();
}

Status LoadColumnStatistics(Sqlite& sqlite, const Value& id, Table& table) {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Row> statistics,
                          sqlite.Query("SELECT name, min, max, null_count, distinct_count, average_length, max_length"
                                       " FROM column_statistics WHERE table_id = ?",
                                       {id}));
  for (const Row& row : statistics) {
    const ast::ColumnDefinition* column = table.FindColumn(row[0].text());
    if (column == nullptr || !table.analysis) continue;
    table.analysis->columns[row[0].text()] = {BoundFromText(row[1], column->field.type),
                                              BoundFromText(row[2], column->field.type),
                                              row[3].int64(),
                                              row[4].int64(),
                                              row[5].int64(),
                                              row[6].int64()};
  }
  return OkStatus();
}

}  // namespace

StatusOr<std::unique_ptr<CatalogFile>> CatalogFile::Open(const std::string& path) {
  HEARTH_ASSIGN_OR_RETURN(Sqlite sqlite, Sqlite::Open(path));
  auto file = std::make_unique<CatalogFile>(std::move(sqlite));
  HEARTH_RETURN_IF_ERROR(file->sqlite_.InTransaction([&] { return file->CreateOrCheckFormat(); }));
  return file;
}

Status CatalogFile::CreateOrCheckFormat() {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Row> rows, sqlite_.Query("PRAGMA user_version"));
  const int64_t version = rows[0][0].int64();
  if (version > kFormatVersion) {
    return SqlError(kCatalogFileError, "The catalog {} has format {}, and this Hearth knows only {}. Run a newer one.",
                    sqlite_.path(), version, kFormatVersion);
  }
  if (version == kFormatVersion) return OkStatus();
  for (const std::string_view definition : kDefinitions) HEARTH_RETURN_IF_ERROR(sqlite_.Execute(definition));
  return sqlite_.Execute(absl::StrCat("PRAGMA user_version = ", kFormatVersion));
}

StatusOr<std::vector<Database>> CatalogFile::LoadDatabases() {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Row> rows, sqlite_.Query("SELECT name, comment, location FROM databases"));
  std::vector<Database> databases;
  for (const Row& row : rows) {
    Database& database = databases.emplace_back(row[0].text(), row[1].text(), row[2].text());
    HEARTH_ASSIGN_OR_RETURN(const std::vector<Row> properties,
                            sqlite_.Query("SELECT key, value FROM database_properties WHERE database = ?", {row[0]}));
    for (const Row& property : properties) database.properties[property[0].text()] = property[1].text();
  }
  return databases;
}

StatusOr<std::vector<Table>> CatalogFile::LoadTables() {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Row> rows,
                          sqlite_.Query("SELECT id, database, name, kind, comment, created_micros, format, location,"
                                        " view_sql, view_database, analyzed_bytes, analyzed_rows FROM tables"));
  std::vector<Table> tables;
  for (const Row& row : rows) {
    Table table{.key = {row[1].text(), row[2].text()},
                .kind = ParseTableKind(row[3].text()).value_or(Table::Kind::kExternal),
                .comment = OptionalText(row[4]),
                .created_micros = row[5].int64(),
                .source = {.format = row[6].text()},
                .view = {.sql = row[8].text(), .database = row[9].text()}};
    if (!row[7].text().empty()) table.source.paths = {row[7].text()};
    if (!row[10].is_null()) table.analysis = {.bytes = row[10].int64()};
    if (table.analysis && !row[11].is_null()) table.analysis->rows = row[11].int64();
    HEARTH_RETURN_IF_ERROR(LoadDetails(row[0], table));
    tables.push_back(std::move(table));
  }
  return tables;
}

Status CatalogFile::LoadDetails(const Value& id, Table& table) {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Row> properties,
                          sqlite_.Query("SELECT is_option, key, value FROM table_properties WHERE table_id = ?", {id}));
  for (const Row& row : properties) {
    (row[0].int64() != 0 ? table.source.options : table.properties)[row[1].text()] = row[2].text();
  }
  HEARTH_RETURN_IF_ERROR(LoadColumns(sqlite_, id, table));
  return LoadColumnStatistics(sqlite_, id, table);
}

Status CatalogFile::SaveDatabase(const Database& database) {
  return sqlite_.InTransaction([&]() -> Status {
    const Value name = Text(database.name);
    HEARTH_RETURN_IF_ERROR(sqlite_.Execute(
        "INSERT INTO databases VALUES (?1, ?2, ?3) ON CONFLICT (name) DO UPDATE SET comment = ?2, location = ?3",
        {name, Text(database.comment), Text(database.location)}));
    HEARTH_RETURN_IF_ERROR(sqlite_.Execute("DELETE FROM database_properties WHERE database = ?", {name}));
    for (const auto& [key, value] : database.properties) {
      HEARTH_RETURN_IF_ERROR(InsertRow(sqlite_, "database_properties", {name, Text(key), Text(value)}));
    }
    return OkStatus();
  });
}

Status CatalogFile::RemoveDatabase(std::string_view name) {
  return sqlite_.Execute("DELETE FROM databases WHERE name = ?", {Text(name)});
}

Status CatalogFile::ReplaceTable(const TableKey& key, const Table* table) {
  return sqlite_.InTransaction([&]() -> Status {
    HEARTH_RETURN_IF_ERROR(
        sqlite_.Execute("DELETE FROM tables WHERE database = ? AND name = ?", {Text(key.database), Text(key.name)}));
    return table != nullptr ? InsertTable(*table) : OkStatus();
  });
}

Status CatalogFile::InsertTable(const Table& table) {
  const std::optional<TableAnalysis>& analysis = table.analysis;
  HEARTH_RETURN_IF_ERROR(InsertRow(
      sqlite_, "tables",
      {Value(), Text(table.key.database), Text(table.key.name), Text(table.KindName()), TextOrNull(table.comment),
       Integer(table.created_micros), Text(table.source.format), Text(table.location()), Text(table.view.sql),
       Text(table.view.database), analysis ? Integer(analysis->bytes) : Value(),
       analysis && analysis->rows ? Integer(*analysis->rows) : Value()}));
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Row> inserted, sqlite_.Query("SELECT last_insert_rowid()"));
  const Value& id = inserted[0][0];
  for (const bool is_option : {false, true}) {
    for (const auto& [key, value] : is_option ? table.source.options : table.properties) {
      HEARTH_RETURN_IF_ERROR(InsertRow(sqlite_, "table_properties", {id, Integer(is_option), Text(key), Text(value)}));
    }
  }
  return InsertColumns(sqlite_, id, table);
}

}  // namespace hearth
