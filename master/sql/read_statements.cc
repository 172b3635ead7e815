#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/functions/calendar.h"
#include "common/settings/settings.h"
#include "master/sql/grammar.h"

namespace hearth::sql {
namespace {

using ast::StatementNode;
using Showing = ast::Show::What;

constexpr ErrorClass kInvalidSet{"INVALID_SET_SYNTAX", "42000", ErrorKind::kParse};
constexpr ErrorClass kZoneOutOfRange{"INVALID_INTERVAL_FORMAT.TIMEZONE_INTERVAL_OUT_OF_RANGE", "22006",
                                     ErrorKind::kParse};
constexpr ErrorClass kEmptyStatement{"PARSE_EMPTY_STATEMENT", "42617", ErrorKind::kParse};

constexpr std::pair<std::string_view, ast::ExplainMode> kExplainModes[] = {
    {"EXTENDED", ast::ExplainMode::kExtended}, {"FORMATTED", ast::ExplainMode::kFormatted},
    {"COST", ast::ExplainMode::kCost},         {"CODEGEN", ast::ExplainMode::kCodegen},
    {"ANALYZE", ast::ExplainMode::kAnalyze},
};

StatementNode ReadExplain(Cursor& in) {
  if (in.At("EXPLAIN")) in.FailExpecting("a statement to explain");
  ast::Explain explain;
  for (const auto& [word, mode] : kExplainModes) {
    if (in.At("ANALYZE TABLE") || !in.Accept(word)) continue;
    explain.mode = mode;
    break;
  }
  const Cursor::Nested nested(in);
  explain.statement = std::make_shared<const ast::Statement>(ReadStatement(in));
  return explain;
}

std::string ReadTimeZone(Cursor& in) {
  if (in.Accept("LOCAL")) return Settings().time_zone;
  if (!in.At("INTERVAL")) return ReadString(in);
  const ast::ExpressionPtr offset = ReadExpression(in);
  const int64_t micros = offset->value.int64();
  if (!offset->type.Is(TypeId::kDayTimeInterval) || offset->kind != ast::ExpressionKind::kLiteral ||
      micros % kMicrosPerSecond != 0 || std::abs(micros) > 18 * kMicrosPerHour) {
    in.Fail(SqlError(kZoneOutOfRange, "A time zone's offset is whole seconds, from -18 to 18 hours."),
            offset->position);
  }
  const int64_t seconds = std::abs(micros / kMicrosPerSecond);
  std::string zone = absl::StrFormat("%c%02d:%02d", micros < 0 ? '-' : '+', seconds / 3600, seconds / 60 % 60);
  if (seconds % 60 != 0) absl::StrAppendFormat(&zone, ":%02d", seconds % 60);
  return zone;
}

std::string WithoutBackticks(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const bool quoted = text.size() > 1 && text.front() == '`' && text.back() == '`';
  return std::string(quoted ? text.substr(1, text.size() - 2) : text);
}

std::string SettingKey(Cursor& in, std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty() || (text[0] != '`' && std::ranges::any_of(text, absl::ascii_isspace))) {
    in.Fail(SqlError(kInvalidSet, "Write SET, SET key or SET key=value, with a key that has spaces in backticks."),
            {1, 0});
  }
  return WithoutBackticks(text);
}

StatementNode ReadSet(Cursor& in) {
  if (in.Accept("TIME ZONE")) return ast::Set{.key = "spark.sql.session.timeZone", .value = ReadTimeZone(in)};
  if (in.AtAny("VAR VARIABLE") && in.IsIdentifier(1)) in.FailUnsupported("variables");
  if (in.Accept("- V")) return ast::Set{.verbose = true};
  if (in.AtEnd()) return ast::Set{};
  // As in Spark, the value is all the text that is left, quotes and all.
  const std::string_view text = in.TakeRest();
  const size_t equals = text.find('=');
  ast::Set set{.key = SettingKey(in, text.substr(0, equals))};
  if (equals != std::string_view::npos) set.value = WithoutBackticks(text.substr(equals + 1));
  return set;
}

StatementNode ReadReset(Cursor& in) { return in.AtEnd() ? ast::Reset{} : ast::Reset{SettingKey(in, in.TakeRest())}; }

StatementNode ReadCache(Cursor& in) {
  ast::CacheTable cache{.lazy = in.Accept("LAZY")};
  in.Expect("TABLE");
  cache.name = ReadName(in);
  if (in.Accept("OPTIONS")) cache.options = ReadOptions(in);
  if (!in.Accept("AS") && !in.AtQuery()) return cache;
  const Token& first = in.Peek();
  cache.query = ReadQuery(in);
  cache.sql = in.TextFrom(first);
  return cache;
}

StatementNode ReadUncache(Cursor& in) {
  in.Expect("TABLE");
  const bool if_exists = in.Accept("IF EXISTS");
  return ast::UncacheTable{ReadName(in), if_exists};
}

StatementNode ReadClear(Cursor& in) {
  in.Expect("CACHE");
  return ast::ClearCache{};
}

StatementNode ReadRefresh(Cursor& in) {
  if (in.Accept("TABLE")) return ast::RefreshTable{ReadName(in)};
  if (in.AtEnd() || in.At("FUNCTION")) in.FailExpecting("TABLE or a path");
  return ast::RefreshPath{in.Is(TokenKind::kString) ? ReadString(in) : std::string(in.TakeRest())};
}

StatementNode ReadUse(Cursor& in) {
  if (in.IsIdentifier(1)) in.AcceptAny("DATABASE SCHEMA NAMESPACE");
  return ast::UseDatabase{ReadName(in)};
}

ast::Save ReadInsertDirectory(Cursor& in) {
  ast::Save save{.mode = SaveMode::kOverwrite};
  if (in.Is(TokenKind::kString)) save.target.paths = {ReadString(in)};
  in.Expect("USING");
  save.target.format = absl::AsciiStrToLower(ReadIdentifier(in));
  if (in.Accept("OPTIONS")) save.target.options = ReadOptions(in);
  return save;
}

ast::Insert ReadInsertTarget(Cursor& in) {
  ast::Insert insert{.overwrite = in.Accept("OVERWRITE")};
  if (!insert.overwrite) in.Expect("INTO");
  if (!in.AtAny("VALUES SELECT (", 1)) in.Accept("TABLE");
  insert.name = ReadName(in);
  if (in.At("WITH (") && in.Accept("WITH")) insert.options = ReadOptions(in);
  insert.partition = ReadPartitionSpec(in);
  insert.if_partition_absent = insert.overwrite && !insert.partition.empty() && in.Accept("IF NOT EXISTS");
  insert.by_name = in.Accept("BY NAME");
  if (!insert.by_name && in.At("(") && !in.AtQuery()) insert.columns = ReadIdentifierList(in);
  if (in.At("REPLACE WHERE")) in.FailUnsupported("INSERT ... REPLACE WHERE");
  return insert;
}

// After INSERT. `with` is what stood before it.
StatementNode ReadInsertWith(Cursor& in, ast::With with) {
  const auto finish = [&](auto statement) {
    statement.query = ReadQuery(in);
    if (!with.tables.empty()) statement.query = ast::MakeRelation(std::move(with), {statement.query});
    return StatementNode(std::move(statement));
  };
  const bool directory = in.Accept("OVERWRITE DIRECTORY") || in.Accept("OVERWRITE LOCAL DIRECTORY");
  return directory ? finish(ReadInsertDirectory(in)) : finish(ReadInsertTarget(in));
}

StatementNode ReadInsert(Cursor& in) { return ReadInsertWith(in, {}); }

// Whether the statement has the form FROM ... INSERT ...
bool AtMultiInsert(const Cursor& in) {
  for (size_t ahead = 0; in.At("FROM") && !in.AtEnd(ahead); ++ahead) {
    if (in.At("INSERT INTO", ahead) || in.At("INSERT OVERWRITE", ahead)) return true;
  }
  return false;
}

StatementNode ReadMultiInsert(Cursor& in, const ast::With& with) {
  const ast::RelationPtr from = ReadFrom(in);
  ast::MultiInsert multi;
  do {
    in.Expect("INSERT");
    if (in.AtAny("DIRECTORY LOCAL", 1)) in.FailUnsupported("a directory as one of several targets of INSERT");
    ast::Insert& insert = multi.inserts.emplace_back(ReadInsertTarget(in));
    insert.query = ast::MakeRelation(with, {ReadSelectOver(in, from)});
  } while (in.At("INSERT"));
  return multi;
}

StatementNode ReadWith(Cursor& in) {
  const ast::Position position = in.position();
  ast::With with = ReadCommonTables(in);
  if (in.Accept("INSERT")) return ReadInsertWith(in, std::move(with));
  if (AtMultiInsert(in)) return ReadMultiInsert(in, with);
  return ast::Query{ast::MakeRelation(std::move(with), {ReadQuery(in)}, position)};
}

StatementNode ReadTruncate(Cursor& in) {
  in.Expect("TABLE");
  return ast::TruncateTable{ReadName(in), ReadPartitionSpec(in)};
}

StatementNode ReadRepair(Cursor& in) {
  in.Accept("REPAIR");
  in.Expect("TABLE");
  const ast::AlterTable alter{.name = ReadName(in), .action = ast::AlterTable::Action::kRecoverPartitions};
  if (in.AcceptAny("ADD DROP SYNC")) in.Expect("PARTITIONS");
  return alter;
}

StatementNode ReadComment(Cursor& in) {
  if (!in.Accept("ON TABLE")) in.FailUnsupported("COMMENT on anything but a table");
  ast::AlterTable alter{.name = ReadName(in), .action = ast::AlterTable::Action::kSetProperties};
  in.Expect("IS");
  if (in.Accept("NULL")) alter.action = ast::AlterTable::Action::kUnsetProperties;
  alter.properties["comment"] = alter.action == ast::AlterTable::Action::kSetProperties ? ReadString(in) : "";
  return alter;
}

StatementNode ReadAnalyze(Cursor& in) {
  ast::AnalyzeTable analyze{.whole_database = in.Accept("TABLES")};
  if (!analyze.whole_database) in.Expect("TABLE");
  if (!analyze.whole_database || in.AcceptAny("FROM IN")) analyze.name = ReadName(in);
  if (in.At("PARTITION")) in.FailUnsupported("statistics of single partitions");
  in.Expect("COMPUTE STATISTICS");
  if (in.Accept("FOR COLUMNS")) {
    analyze.columns = ReadList(in, ReadIdentifier);
  } else {
    analyze.all_columns = in.Accept("FOR ALL COLUMNS");
    analyze.no_scan = !analyze.all_columns && in.Accept("NOSCAN");
  }
  return analyze;
}

// [FROM database] [LIKE] ['pattern']
ast::Show ReadListing(Cursor& in, Showing what) {
  ast::Show show{.what = what};
  if (in.AcceptAny("FROM IN")) show.name = ReadName(in);
  if (in.Accept("LIKE") || !in.AtEnd()) {
    const bool bare = in.IsIdentifier() && (what == Showing::kFunctions || what == Showing::kUserFunctions);
    show.pattern = bare ? ReadIdentifier(in) : ReadString(in);
  }
  return show;
}

ast::Show ReadShowColumns(Cursor& in) {
  if (!in.AcceptAny("FROM IN")) in.FailExpecting("FROM or IN");
  ast::Show show{.what = Showing::kColumns, .name = ReadName(in)};
  if (in.AcceptAny("FROM IN")) show.name = {ReadIdentifier(in), show.name.back()};
  return show;
}

ast::Show ReadShowProperties(Cursor& in) {
  ast::Show show{.what = Showing::kProperties, .name = ReadName(in)};
  if (in.Accept("(")) {
    show.pattern = in.IsIdentifier() ? absl::StrJoin(ReadName(in), ".") : ReadString(in);
    in.Expect(")");
  }
  return show;
}

StatementNode ReadShow(Cursor& in) {
  if (in.AcceptAny("DATABASES SCHEMAS NAMESPACES")) return ReadListing(in, Showing::kDatabases);
  if (in.Accept("CATALOGS")) return ReadListing(in, Showing::kCatalogs);
  if (in.Accept("TABLES")) return ReadListing(in, Showing::kTables);
  if (in.Accept("VIEWS")) return ReadListing(in, Showing::kViews);
  if (in.Accept("USER FUNCTIONS")) return ReadListing(in, Showing::kUserFunctions);
  if (in.Accept("FUNCTIONS") || in.Accept("SYSTEM FUNCTIONS") || in.Accept("ALL FUNCTIONS")) {
    return ReadListing(in, Showing::kFunctions);
  }
  if (in.Accept("COLUMNS")) return ReadShowColumns(in);
  if (in.Accept("TBLPROPERTIES")) return ReadShowProperties(in);
  if (in.Accept("CREATE TABLE")) return ast::Show{.what = Showing::kCreateTable, .name = ReadName(in)};
  if (in.Accept("PARTITIONS")) {
    return ast::Show{.what = Showing::kPartitions, .name = ReadName(in), .partition = ReadPartitionSpec(in)};
  }
  if (in.At("TABLE EXTENDED")) in.FailUnsupported("SHOW TABLE EXTENDED; use DESCRIBE EXTENDED");
  if (!in.Accept("CURRENT") || !in.AcceptAny("NAMESPACE DATABASE SCHEMA")) {
    in.FailExpecting("DATABASES, TABLES, VIEWS, COLUMNS, PARTITIONS, FUNCTIONS, TBLPROPERTIES or CREATE TABLE");
  }
  return ast::Show{.what = Showing::kCurrentDatabase};
}

StatementNode ReadDescribe(Cursor& in) {
  using What = ast::Describe::What;
  // Each keyword here is a table's name if nothing follows it.
  const auto accept = [&](std::string_view choices) { return !in.AtEnd(1) && !in.At(".", 1) && in.AcceptAny(choices); };
  if (accept("QUERY") || (in.AtQuery() && !in.At("TABLE"))) {
    return ast::Describe{.what = What::kQuery, .query = ReadQuery(in)};
  }
  ast::Describe describe;
  if (accept("DATABASE SCHEMA NAMESPACE")) {
    describe.what = What::kDatabase;
  } else if (accept("FUNCTION")) {
    describe.what = What::kFunction;
  } else {
    accept("TABLE");
  }
  describe.extended = accept("EXTENDED FORMATTED");
  const bool is_operator = describe.what == What::kFunction && !in.IsIdentifier();
  describe.name = is_operator ? ast::Name{in.Next().value} : ReadName(in);
  if (in.At("PARTITION (") || in.At("AS JSON")) in.FailUnsupported("DESCRIBE of a partition or as JSON");
  if (describe.what == What::kTable && in.IsIdentifier()) describe.column = ReadName(in);
  return describe;
}

constexpr std::pair<std::string_view, StatementNode (*)(Cursor&)> kStatements[] = {
    {"WITH", ReadWith},     {"EXPLAIN", ReadExplain},        {"SET", ReadSet},         {"RESET", ReadReset},
    {"CACHE", ReadCache},   {"UNCACHE", ReadUncache},        {"CLEAR", ReadClear},     {"REFRESH", ReadRefresh},
    {"USE", ReadUse},       {"CREATE", ReadCreate},          {"ALTER", ReadAlter},     {"DROP", ReadDrop},
    {"INSERT", ReadInsert}, {"TRUNCATE", ReadTruncate},      {"ANALYZE", ReadAnalyze}, {"MSCK REPAIR", ReadRepair},
    {"SHOW", ReadShow},     {"DESCRIBE DESC", ReadDescribe}, {"COMMENT", ReadComment},
};

}  // namespace

StatementNode ReadStatement(Cursor& in) {
  for (const auto& [words, read] : kStatements) {
    if (in.AcceptAny(words)) return read(in);
  }
  if (AtMultiInsert(in)) return ReadMultiInsert(in, {});
  if (in.AtEnd()) {
    in.Fail(SqlError(kEmptyStatement, "The statement is empty."));
  } else if (in.AtAny("UPDATE DELETE MERGE DECLARE EXECUTE BEGIN CALL LOAD ADD LIST GRANT REVOKE REPLACE")) {
    in.FailUnsupported(absl::StrCat(in.Peek().value, " statements"));
  } else if (!in.AtAny("SELECT ( VALUES FROM TABLE")) {
    in.FailExpecting("a statement, such as SELECT");
  }
  return ast::Query{ReadQuery(in)};
}

}  // namespace hearth::sql
