// CREATE, ALTER and DROP.

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/expr/switches.h"
#include "master/sql/grammar.h"

namespace hearth::sql {
namespace {

using Action = ast::AlterTable::Action;
using ast::ColumnDefinition;
using ast::StatementNode;
using ast::ViewScope;

constexpr ErrorClass kDuplicateKey{"DUPLICATE_KEY", "23505", ErrorKind::kParse};
constexpr ErrorClass kParameterInView{"UNSUPPORTED_FEATURE.PARAMETER_MARKER_IN_UNEXPECTED_STATEMENT", "0A000",
                                      ErrorKind::kParse};
constexpr std::string_view kDatabaseWords = "DATABASE SCHEMA NAMESPACE";

std::string ReadPropertyKey(Cursor& in) {
  return in.Is(TokenKind::kString) ? in.Next().value : absl::StrJoin(ReadName(in), ".");
}

std::string ReadPropertyValue(Cursor& in) {
  if (in.AtAny("TRUE FALSE")) return absl::AsciiStrToLower(in.Next().value);
  if (in.Is(TokenKind::kNumber, 1) && in.Accept("-")) return absl::StrCat("-", in.Next().text);
  if (in.Is(TokenKind::kNumber)) return std::string(in.Next().text);
  return ReadString(in);
}

ast::Properties ReadProperties(Cursor& in, bool fold_keys = false) {
  ast::Properties properties;
  in.Expect("(");
  do {
    std::string key = ReadPropertyKey(in);
    if (fold_keys) absl::AsciiStrToLower(&key);
    if (properties.contains(key)) in.Fail(SqlError(kDuplicateKey, "The key `{}` is given twice.", key));
    in.Accept("=");
    properties[key] = ReadPropertyValue(in);
  } while (in.Accept(","));
  in.Expect(")");
  return properties;
}

// Text that is stored and parsed again later must mean the same then.
template <typename Read>
std::string ReadStoredText(Cursor& in, Read read) {
  const Token& first = in.Peek();
  const int parameters = in.parameters_read();
  read(in);
  if (in.parameters_read() > parameters) {
    in.Fail(SqlError(kParameterInView, "A lasting view or a default cannot have parameters."), first.position);
  }
  if ((in.dialect().switches & kParserSwitches) != 0) {
    in.FailUnsupported("lasting views and defaults under settings that change how SQL is parsed");
  }
  return std::string(in.TextFrom(first));
}

void ReadColumnClauses(Cursor& in, ColumnDefinition& column) {
  while (true) {
    if (in.Accept("NOT NULL")) {
      column.field.nullable = false;
    } else if (in.Accept("DEFAULT")) {
      column.default_sql = ReadStoredText(in, ReadValueExpression);
    } else if (in.Accept("COMMENT")) {
      column.comment = ReadString(in);
    } else {
      break;
    }
  }
  if (in.AtAny("GENERATED PRIMARY UNIQUE CHECK REFERENCES CONSTRAINT")) {
    in.FailUnsupported("constraints and generated columns");
  }
}

ColumnDefinition ReadColumnDefinition(Cursor& in) {
  if (in.At("PRIMARY KEY") || in.At("FOREIGN KEY")) in.FailUnsupported("constraints");
  ColumnDefinition column{.field = {ReadIdentifier(in), ReadType(in)}};
  ReadColumnClauses(in, column);
  return column;
}

// A view's columns have no types, unless the view is USING a source.
ColumnDefinition ReadViewColumn(Cursor& in) {
  if (!in.AtAny(", ) COMMENT", 1)) return ReadColumnDefinition(in);
  ColumnDefinition column{.field = {.name = ReadIdentifier(in)}};
  if (in.Accept("COMMENT")) column.comment = ReadString(in);
  return column;
}

void ReadPartitionColumns(Cursor& in, ast::CreateTable& table) {
  in.Expect("(");
  do {
    if (in.At("(", 1)) in.FailUnsupported("partitioning by a function of a column");
    if (in.AtAny(", )", 1)) {
      table.source.partition_columns.push_back(ReadIdentifier(in));
    } else {
      table.columns.push_back(ReadColumnDefinition(in));
      table.source.partition_columns.push_back(table.columns.back().field.name);
    }
  } while (in.Accept(","));
  in.Expect(")");
}

bool TryReadTableClause(Cursor& in, ast::CreateTable& table) {
  if (in.Accept("USING") || (in.AtAny("PARQUET ORC", 2) && in.Accept("STORED AS"))) {
    table.source.format = absl::AsciiStrToLower(absl::StrJoin(ReadName(in), "."));
  } else if (in.Accept("OPTIONS")) {
    table.source.options = ReadOptions(in);
  } else if (in.Accept("PARTITIONED BY")) {
    ReadPartitionColumns(in, table);
  } else if (in.Accept("LOCATION")) {
    table.source.paths = {ReadString(in)};
  } else if (in.Accept("COMMENT")) {
    table.comment = ReadString(in);
  } else if (in.Accept("TBLPROPERTIES")) {
    table.properties = ReadProperties(in);
  } else {
    if (in.AtAny("CLUSTERED CLUSTER SKEWED")) in.FailUnsupported("bucketed and clustered tables");
    if (in.At("ROW FORMAT") || in.At("STORED")) in.FailUnsupported("Hive's formats; write USING csv, json or the like");
    return false;
  }
  return true;
}

StatementNode ReadTableBody(Cursor& in, ast::CreateTable table) {
  if (in.Accept("LIKE")) table.like = ReadName(in);
  if (in.At("(") && !in.AtQuery()) table.columns = ReadParenthesizedList(in, ReadColumnDefinition);
  while (TryReadTableClause(in, table)) {
  }
  if (in.Accept("AS") || in.AtQuery()) table.query = ReadQuery(in);
  return table;
}

void ReadViewQuery(Cursor& in, ast::CreateView& view) {
  const auto read = [&](Cursor& cursor) { view.query = ReadQuery(cursor); };
  if (view.scope == ViewScope::kLasting) {
    view.sql = ReadStoredText(in, read);
    return;
  }
  const Token& first = in.Peek();
  read(in);
  view.sql = in.TextFrom(first);
}

StatementNode ReadView(Cursor& in, SaveMode mode, ViewScope scope) {
  ast::CreateView view{.name = ReadName(in), .mode = mode, .scope = scope};
  if (in.At("(")) view.columns = ReadParenthesizedList(in, ReadViewColumn);
  if (in.At("USING") && scope != ViewScope::kLasting) {
    return ReadTableBody(in, {.name = view.name, .mode = mode, .scope = scope, .columns = view.columns});
  }
  if (in.Accept("COMMENT")) view.comment = ReadString(in);
  if (in.Accept("TBLPROPERTIES")) view.properties = ReadProperties(in);
  if (in.At("WITH SCHEMA")) in.FailUnsupported("WITH SCHEMA on views");
  in.Expect("AS");
  ReadViewQuery(in, view);
  return view;
}

ast::CreateDatabase ReadCreateDatabase(Cursor& in) {
  ast::CreateDatabase database{.if_not_exists = in.Accept("IF NOT EXISTS")};
  database.name = ReadName(in);
  while (true) {
    if (in.Accept("COMMENT")) {
      database.comment = ReadString(in);
    } else if (in.Accept("LOCATION")) {
      database.location = ReadString(in);
    } else if (in.Accept("WITH DBPROPERTIES") || in.Accept("WITH PROPERTIES")) {
      database.properties = ReadProperties(in);
    } else {
      return database;
    }
  }
}

ViewScope ReadScope(Cursor& in) {
  if (in.Accept("GLOBAL TEMPORARY") || in.Accept("GLOBAL TEMP")) return ViewScope::kGlobal;
  return in.AcceptAny("TEMPORARY TEMP") ? ViewScope::kSession : ViewScope::kLasting;
}

void FailOnOtherObject(Cursor& in) {
  if (in.AtAny("FUNCTION PROCEDURE INDEX MATERIALIZED STREAMING VARIABLE")) {
    in.FailUnsupported(absl::StrCat(in.Peek().value, " definitions"));
  }
  in.FailExpecting("TABLE, VIEW or DATABASE");
}

ast::AlterDatabase ReadAlterDatabase(Cursor& in) {
  ast::AlterDatabase database{.name = ReadName(in)};
  in.Expect("SET");
  if (in.Accept("LOCATION")) {
    database.location = ReadString(in);
  } else {
    if (!in.AcceptAny("DBPROPERTIES PROPERTIES")) in.FailExpecting("LOCATION or DBPROPERTIES");
    database.properties = ReadProperties(in);
  }
  return database;
}

Action ReadAlterColumn(Cursor& in, ColumnDefinition& column) {
  in.Accept("COLUMN");
  column.field.name = ReadIdentifier(in);
  if (in.Accept("COMMENT")) {
    column.comment = ReadString(in);
    return Action::kCommentOnColumn;
  }
  if (in.Accept("SET DEFAULT")) {
    column.default_sql = ReadStoredText(in, ReadExpression);
  } else if (!in.Accept("DROP DEFAULT")) {
    in.FailUnsupported("changing more of a column than its comment and default");
  }
  return Action::kSetColumnDefault;
}

void ReadPartitions(Cursor& in, ast::AlterTable& alter) {
  if (!in.At("PARTITION")) in.FailExpecting("PARTITION or COLUMNS");
  while (in.At("PARTITION")) {
    alter.partitions.push_back(ReadPartitionSpec(in));
    in.Accept(",");
  }
  if (in.At("LOCATION")) in.FailUnsupported("partitions outside their table's folder");
  in.Accept("PURGE");
}

Action ReadAlterAction(Cursor& in, ast::AlterTable& alter) {
  if (in.Accept("RENAME TO")) {
    alter.new_name = ReadName(in);
    return Action::kRename;
  }
  if (in.Accept("ADD COLUMNS") || in.Accept("ADD COLUMN")) {
    alter.columns = in.At("(") ? ReadParenthesizedList(in, ReadColumnDefinition) : ReadList(in, ReadColumnDefinition);
    return Action::kAddColumns;
  }
  if (in.AcceptAny("ALTER CHANGE")) return ReadAlterColumn(in, alter.columns.emplace_back());
  if (in.Accept("SET TBLPROPERTIES")) {
    alter.properties = ReadProperties(in);
    return Action::kSetProperties;
  }
  if (in.Accept("UNSET TBLPROPERTIES")) {
    alter.lenient = in.Accept("IF EXISTS");
    for (const std::string& key : ReadParenthesizedList(in, ReadPropertyKey)) alter.properties[key];
    return Action::kUnsetProperties;
  }
  if (in.Accept("SET LOCATION")) {
    alter.location = ReadString(in);
    return Action::kSetLocation;
  }
  if (in.Accept("RECOVER PARTITIONS")) return Action::kRecoverPartitions;
  if (!in.AtAny("ADD DROP") || in.AtAny("COLUMN COLUMNS", 1)) in.FailUnsupported("this form of ALTER");
  const bool add = in.Next().value == "ADD";
  alter.lenient = in.Accept(add ? "IF NOT EXISTS" : "IF EXISTS");
  ReadPartitions(in, alter);
  return add ? Action::kAddPartitions : Action::kDropPartitions;
}

}  // namespace

Options ReadOptions(Cursor& in) { return ReadProperties(in, /*fold_keys=*/true); }

ast::PartitionSpec ReadPartitionSpec(Cursor& in) {
  if (!in.Accept("PARTITION")) return {};
  return ReadParenthesizedList(in, [](Cursor& item) {
    return std::pair{ReadIdentifier(item), item.Accept("=") ? ReadValueExpression(item) : nullptr};
  });
}

StatementNode ReadCreate(Cursor& in) {
  if (in.AcceptAny(kDatabaseWords)) return ReadCreateDatabase(in);
  SaveMode mode = in.Accept("OR REPLACE") ? SaveMode::kOverwrite : SaveMode::kErrorIfExists;
  const ViewScope scope = ReadScope(in);
  in.Accept("EXTERNAL");
  const bool view = in.Accept("VIEW");
  if (!view && !in.Accept("TABLE")) FailOnOtherObject(in);
  if (in.Accept("IF NOT EXISTS")) {
    if (mode == SaveMode::kOverwrite) in.Fail(SqlError(kInvalidSyntax, "Give OR REPLACE or IF NOT EXISTS, not both."));
    mode = SaveMode::kIgnore;
  }
  return view ? ReadView(in, mode, scope) : ReadTableBody(in, {.name = ReadName(in), .mode = mode, .scope = scope});
}

StatementNode ReadAlter(Cursor& in) {
  if (in.AcceptAny(kDatabaseWords)) return ReadAlterDatabase(in);
  ast::AlterTable alter{.view = in.Accept("VIEW")};
  if (!alter.view && !in.Accept("TABLE")) FailOnOtherObject(in);
  alter.name = ReadName(in);
  if (alter.view && (in.Accept("AS") || in.AtQuery())) {
    ast::CreateView view{
        .name = alter.name, .mode = SaveMode::kOverwrite, .scope = ViewScope::kLasting, .must_exist = true};
    ReadViewQuery(in, view);
    return view;
  }
  alter.action = ReadAlterAction(in, alter);
  return alter;
}

StatementNode ReadDrop(Cursor& in) {
  if (in.AcceptAny(kDatabaseWords)) {
    ast::DropDatabase database{.if_exists = in.Accept("IF EXISTS")};
    database.name = ReadName(in);
    database.cascade = in.At("CASCADE");
    in.AcceptAny("CASCADE RESTRICT");
    return database;
  }
  ast::DropTable table{.view = in.Accept("VIEW")};
  if (!table.view && !in.Accept("TABLE")) FailOnOtherObject(in);
  table.if_exists = in.Accept("IF EXISTS");
  table.name = ReadName(in);
  in.Accept("PURGE");
  return table;
}

}  // namespace hearth::sql
