#include "master/analyzer/spellings.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace hearth::analysis {
namespace {

constexpr std::string_view kInCapitals[] = {
    "ACOS",  "ACOSH",  "AND",         "ASIN",         "ASINH",  "ATAN",  "ATAN2",   "ATANH",
    "CBRT",  "CEIL",   "COS",         "COSH",         "COT",    "CSC",   "DEGREES", "DENSE_RANK",
    "E",     "EXP",    "EXPM1",       "FLOOR",        "HYPOT",  "IF",    "LOG",     "LOG10",
    "LOG1P", "LOG2",   "OR",          "PERCENT_RANK", "PI",     "POWER", "RADIANS", "RANK",
    "RLIKE", "REGEXP", "REGEXP_LIKE", "SEC",          "SIGNUM", "SIN",   "SINH",    "SPARK_PARTITION_ID",
    "SQRT",  "TAN",    "TANH"};

constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {{"==", "="},
                                                                      {"array_agg", "collect_list"},
                                                                      {"random", "rand"},
                                                                      {"curdate", "current_date"},
                                                                      {"to_varchar", "to_char"},
                                                                      {"dateadd", "date_add"},
                                                                      {"!", "not"},
                                                                      {"current_database", "current_schema"}};

constexpr std::string_view kShowOnlyFirstArgument[] = {"any_value",      "approx_count_distinct",
                                                       "first",          "first_value",
                                                       "from_csv",       "from_json",
                                                       "last",           "last_value",
                                                       "mode",           "schema_of_csv",
                                                       "schema_of_json", "shuffle",
                                                       "to_csv",         "to_json",
                                                       "from_xml",       "to_xml",
                                                       "schema_of_xml"};

constexpr std::string_view kCasts[] = {"bigint", "binary", "boolean",  "date",   "decimal",   "double",
                                       "float",  "int",    "smallint", "string", "timestamp", "tinyint"};

struct Syntax {
  std::string_view name;
  size_t arguments;
  std::string_view text;
};

constexpr Syntax kSyntax[] = {
    {"CEIL", 2, "ceil($0, $1)"},
    {"FLOOR", 2, "floor($0, $1)"},
    {"datepart", 2, "datepart($0 FROM $1)"},
    {"LOG", 1, "LOG(E(), $0)"},
    {"convert_timezone", 2, "convert_timezone(current_timezone(), $0, $1)"},
    {"assert_true", 1, "assert_true($0, '$0' is not true!)"},
    {"raise_error", 1, "raise_error(USER_RAISED_EXCEPTION, map(errorMessage, $0))"},
    {"time +", 2, "$0 + $1"},
    {"time -", 2, "$0 - $1"},
    {"not", 1, "(NOT $0)"},
    {"!=", 2, "(NOT ($0 = $1))"},
    {"negative", 1, "(- $0)"},
    {"positive", 1, "(+ $0)"},
    {"~", 1, "~$0"},
    {"isnull", 1, "($0 IS NULL)"},
    {"isnotnull", 1, "($0 IS NOT NULL)"},
    {"IF", 3, "(IF($0, $1, $2))"},
    {"like", 2, "$0 LIKE $1"},
    {"like", 3, "$0 LIKE $1 ESCAPE '$2'"},
    {"ilike", 3, "ilike($0, $1)"},
    {"extract", 2, "extract($0 FROM $1)"},
    {"trim", 2, "TRIM(BOTH $0 FROM $1)"},
    {"ltrim", 2, "TRIM(LEADING $0 FROM $1)"},
    {"rtrim", 2, "TRIM(TRAILING $0 FROM $1)"},
};

struct Default {
  std::string_view function;
  size_t position;
  std::string_view text;
};

// For functions with many optional arguments: what each is if it is left out, with commas between.
constexpr std::pair<std::string_view, std::string_view> kDefaultLists[] = {
    {"aes_encrypt", ",,GCM,DEFAULT,,"},
    {"aes_decrypt", ",,GCM,DEFAULT,"},
    {"try_aes_decrypt", ",,GCM,DEFAULT,"},
    {"make_interval", "0,0,0,0,0,0,0.000000"},
    {"try_make_interval", "0,0,0,0,0,0,0.000000"},
    {"make_dt_interval", "0,0,0,0.000000"},
    {"make_ym_interval", "0,0"},
};

constexpr std::string_view kTimestampPattern = "yyyy-MM-dd HH:mm:ss";

constexpr std::string_view kIdentity = "lambdafunction(namedlambdavariable(), namedlambdavariable())";

// Those of one function are in order.
constexpr Default kDefaults[] = {
    {"aggregate", 3, kIdentity},
    {"reduce", 3, kIdentity},
    {"round", 1, "0"},
    {"bround", 1, "0"},
    {"substr", 2, "2147483647"},
    {"substring", 2, "2147483647"},
    {"split", 2, "-1"},
    {"lag", 1, "1"},
    {"lag", 2, "NULL"},
    {"lead", 1, "1"},
    {"lead", 2, "NULL"},
    {"locate", 2, "1"},
    {"position", 2, "1"},
    {"lpad", 2, " "},
    {"rpad", 2, " "},
    {"overlay", 3, "-1"},
    {"replace", 2, ""},
    {"regexp_replace", 3, "1"},
    {"regexp_extract", 2, "1"},
    {"regexp_extract_all", 2, "1"},
    {"regexp_instr", 2, "0"},
    {"sort_array", 1, "true"},
    {"str_to_map", 1, ","},
    {"str_to_map", 2, ":"},
    {"percentile", 2, "1"},
    {"percentile_approx", 2, "10000"},
    {"approx_percentile", 2, "10000"},
    {"listagg", 1, "NULL"},
    {"string_agg", 1, "NULL"},
    {"from_unixtime", 1, kTimestampPattern},
    {"unix_timestamp", 0, "current_timestamp()"},
    {"unix_timestamp", 1, kTimestampPattern},
    {"to_unix_timestamp", 1, kTimestampPattern},
    {"months_between", 2, "true"},
    {"mask", 1, "X"},
    {"mask", 2, "x"},
    {"mask", 3, "n"},
    {"mask", 4, "NULL"},
    {"hll_sketch_agg", 1, "12"},
    {"hll_union", 2, "false"},
    {"hll_union_agg", 1, "false"},
    {"theta_sketch_agg", 1, "12"},
    {"theta_union", 2, "12"},
    {"theta_union_agg", 1, "12"},
    {"approx_top_k", 1, "5"},
    {"approx_top_k", 2, "10000"},
};

}  // namespace

std::string_view ShownName(std::string_view function) {
  for (const auto& [written, shown] : kRenamed) {
    if (written == function) return shown;
  }
  const auto capitals =
      std::ranges::find_if(kInCapitals, [&](std::string_view name) { return absl::EqualsIgnoreCase(name, function); });
  return capitals == std::end(kInCapitals) ? function : *capitals;
}

std::string_view SyntaxOf(std::string_view shown_name, size_t arguments) {
  if (arguments == 1 && std::ranges::contains(kCasts, shown_name)) return "$0";
  for (const Syntax& syntax : kSyntax) {
    if (syntax.name == shown_name && syntax.arguments == arguments) return syntax.text;
  }
  return {};
}

size_t ShownArguments(std::string_view function) {
  if (function.ends_with("rank") || function == "uuid") return 0;
  return std::ranges::contains(kShowOnlyFirstArgument, function) ? 1 : SIZE_MAX;
}

void AppendDefaults(std::string_view function, std::vector<std::string>& args) {
  for (const Default& fallback : kDefaults) {
    if (fallback.function == function && fallback.position == args.size()) args.emplace_back(fallback.text);
  }
  for (const auto& [name, list] : kDefaultLists) {
    if (name != function) continue;
    const std::vector<std::string> all = absl::StrSplit(list, ',');
    while (args.size() < all.size()) args.push_back(all[args.size()]);
  }
}

}  // namespace hearth::analysis
