#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/sources/source.h"

namespace hearth {
struct Plan;
}  // namespace hearth

// The unresolved tree that both SQL text and DataFrame plans become. Nodes are immutable once shared.
namespace hearth::ast {

// Lines count from 1 and columns from 0, as in Spark. Line 0 means that the node did not come from text.
struct Position {
  int32_t line = 0;
  int32_t column = 0;
};

// The parts of a dotted name, without quotes and in the case that the user wrote.
using Name = std::vector<std::string>;
using Identifiers = std::vector<std::string>;

struct Expression;
struct Relation;
using ExpressionPtr = std::shared_ptr<const Expression>;
using Expressions = std::vector<ExpressionPtr>;
using RelationPtr = std::shared_ptr<const Relation>;
using Relations = std::vector<RelationPtr>;

struct SortOrder {
  ExpressionPtr expr;
  bool descending = false;
  bool nulls_first = true;
};

struct FrameBound {
  enum class Kind : uint8_t { kUnboundedPreceding, kPreceding, kCurrentRow, kFollowing, kUnboundedFollowing };
  Kind kind = Kind::kCurrentRow;
  ExpressionPtr offset;  // For kPreceding and kFollowing.
};

struct WindowFrame {
  bool range = false;  // Otherwise ROWS.
  FrameBound start;
  FrameBound end;
};

struct WindowSpec {
  std::string reference;  // OVER w: a name from the WINDOW clause, and then nothing else is set.
  Expressions partition_by;
  std::vector<SortOrder> order_by;
  std::optional<WindowFrame> frame;
};

// Operators and special syntax are kCall, named in lower case:
//   "+", "-", "*", "/", "%", "div", "&", "|", "^", "~", "negative", "positive", "shiftleft", "shiftright",
//   "shiftrightunsigned", "concat" (for ||), "=", "<", "<=", ">", ">=", "<=>", "not", "isnull", "isnotnull".
//   a <> b is not(a = b); NOT IN, NOT LIKE and so on are wrapped in "not"; IS TRUE and IS DISTINCT FROM use "<=>".
//   "and", "or"              Two or more operands.
//   "in"                     The value, then the list.
//   "between"                The value and both bounds.
//   "like", "ilike", "rlike" Text, pattern and perhaps an escape character. LIKE ANY and ALL become "or" and "and".
//   "when"                   Condition, result, ..., and perhaps an ELSE. CASE x WHEN y repeats x in each x = y.
//   "struct"                 Also for (a, b).
//   "extract", "timestampadd", "timestampdiff"   The unit comes first, as a string literal.
//   "trim", "ltrim", "rtrim" TRIM(LEADING c FROM s) is ltrim(c, s).
//   "substring", "position", "overlay"           With their arguments in the order written.
// CURRENT_DATE and its kin without parentheses, and DEFAULT, are kColumn, since a column may have that name.
enum class ExpressionKind : uint8_t {
  kLiteral,         // `type` and `value`.
  kTypedLiteral,    // DATE '...' or TIMESTAMP '...': the text in `value`, to be read as `type` in the session's zone.
  kColumn,          // `name`, and `plan_id` if it was taken from a DataFrame. Also a lambda's variable.
  kStar,            // `name` is the qualifier, if any, and `args` are the columns after EXCEPT. Perhaps `plan_id`.
  kRegexColumn,     // The columns whose names match the pattern name[0].
  kCall,            // The function `name` of `args`.
  kCast,            // args[0] as `type`.
  kAlias,           // args[0] AS name[0]. A generator may have several names.
  kExtract,         // args[0][args[1]]: an element, a map's value or, as in f(x).a, a field named by a string literal.
  kUpdateField,     // The struct args[0] with its field `name` set to args[1], or dropped if there is no args[1].
  kLambda,          // args[0] in terms of the variables `name`.
  kNamedArgument,   // name[0] => args[0].
  kParameter,       // :name[0], or with no name the `?` whose number, from 0, is in `value`.
  kIdentifier,      // IDENTIFIER(args[0]) as a column. The parser itself expands those of string literals.
  kScalarSubquery,  // `subquery`, like the next two.
  kExists,
  kInSubquery,  // (args...) IN (subquery).
};

struct Expression {
  ExpressionKind kind = ExpressionKind::kLiteral;
  Position position;
  Name name;
  Expressions args;
  Type type;
  Value value;
  std::optional<EvalMode> mode;  // Of a cast. Absent: as the session says.
  std::optional<int64_t> plan_id;
  RelationPtr subquery;
  // The rest is for calls.
  bool distinct = false;
  std::optional<bool> ignore_nulls;
  ExpressionPtr filter;
  std::vector<SortOrder> within_group;
  std::shared_ptr<const WindowSpec> window;
};

// Relations without inputs.

struct OneRow {};

// A table, a view, a name from WITH, or format.`path`.
struct Table {
  Name name;
  ExpressionPtr identifier;  // IDENTIFIER(...) of something other than a literal, instead of `name`.
  Options options;
};

struct Read {
  SourceSpec source;
};

struct LocalRelation {
  Schema schema;
  Batch rows;
};

// VALUES. Its columns are col1, col2 and so on.
struct InlineTable {
  std::vector<Expressions> rows;
};

// range(...), explode(...) and the like in FROM.
struct TableFunction {
  Name name;
  Expressions args;
};

// Its columns get new ids at each use.
struct Resolved {
  std::shared_ptr<const Plan> plan;
};

// Relations with one input.

struct Grouping {
  enum class Kind : uint8_t { kPlain, kAll, kRollup, kCube, kSets };
  // One item of GROUP BY. Each of `sets` is one expression or a parenthesised list. kPlain has one set, kAll none.
  struct Item {
    Kind kind = Kind::kPlain;
    std::vector<Expressions> sets;
  };
  std::vector<Item> items;  // None for an aggregate over all rows.
  Expressions keys;         // Only in GROUP BY a, b GROUPING SETS (...): all the keys, in the order of grouping_id().
};

// One SELECT block over its FROM and WHERE, or a DataFrame's select or agg. It aggregates if it has `group_by` or
// `having`, or an aggregate among its columns.
struct Select {
  Expressions columns;
  bool distinct = false;
  std::optional<Grouping> group_by;
  ExpressionPtr having;
  std::vector<std::pair<std::string, WindowSpec>> windows;
  bool ordinals = false;  // Whether an integer literal in GROUP BY is a position in `columns`.
};

struct Filter {
  ExpressionPtr condition;
};

// ORDER BY ALL has the one key `ALL`, as a kColumn.
struct Sort {
  std::vector<SortOrder> keys;
  bool global = true;
  bool ordinals = false;  // Whether an integer literal is a column's position.
};

struct Limit {
  ExpressionPtr count;  // Either may be null. LIMIT ALL has neither.
  ExpressionPtr offset;
  bool from_end = false;
};

struct Alias {
  std::string name;
  Identifiers columns;  // None, or a new name for each.
};

struct CommonTable {
  std::string name;
  Identifiers columns;
  RelationPtr query;
  std::optional<int64_t> max_levels;  // MAX RECURSION LEVEL.
};

struct With {
  std::vector<CommonTable> tables;
  bool recursive = false;
};

// Gives values to the parameters in its input.
struct WithParameters {
  std::map<std::string, ExpressionPtr, std::less<>> named;
  Expressions positional;
};

// In SQL it stands above the Select that it was written in. Table and column names are kColumn.
struct Hint {
  std::string name;
  Expressions args;
};

struct LateralView {
  ExpressionPtr generator;
  bool outer = false;
  std::string alias;
  Identifiers columns;
};

struct Pivot {
  std::optional<Expressions> group_by;  // Absent in SQL, which groups by all columns that are not mentioned.
  ExpressionPtr column;                 // A "struct" call if there are several.
  Expressions values;                   // Each may have a kAlias. None: the distinct values that the data has.
  Expressions aggregates;
};

struct Unpivot {
  struct Group {
    Expressions columns;  // One for each of `value_columns`.
    std::optional<std::string> alias;
  };
  std::optional<Expressions> ids;            // Absent: all columns that are not in `groups`.
  std::optional<std::vector<Group>> groups;  // Absent: all columns that are not in `ids`.
  std::string name_column;
  Identifiers value_columns;
  bool include_nulls = true;
};

// TABLESAMPLE (n ROWS) is a Limit instead.
struct Sample {
  double lower = 0;
  double upper = 1;
  bool with_replacement = false;
  std::optional<int64_t> seed;
};

// Also DISTRIBUTE BY. CLUSTER BY is this below a Sort that is not global.
struct Repartition {
  enum class Kind : uint8_t { kHash, kRange, kRoundRobin, kCoalesce };
  Kind kind = Kind::kHash;
  std::vector<SortOrder> keys;
  std::optional<int32_t> partitions;
};

// Each is a kAlias, which replaces the column of that name or is added at the end.
struct WithColumns {
  Expressions columns;
};

struct RenameColumns {
  std::vector<std::pair<std::string, std::string>> renames;
};

struct DropColumns {
  Identifiers names;
  Expressions columns;
};

struct ToDataFrame {
  Identifiers names;
};

// DataFrame.to: picks, orders and casts columns by name.
struct ToSchema {
  Schema schema;
};

struct Deduplicate {
  Identifiers columns;  // None means all.
};

struct FillNulls {
  Identifiers columns;  // None means all.
  Expressions values;   // One for all the columns, or one for each.
};

struct DropNulls {
  Identifiers columns;
  std::optional<int32_t> min_present;  // Absent: all of them.
};

struct ReplaceValues {
  Identifiers columns;
  std::vector<std::pair<ExpressionPtr, ExpressionPtr>> replacements;
};

// DataFrame.describe and summary.
struct Summary {
  Identifiers columns;                  // None means all numeric and string columns.
  std::vector<std::string> statistics;  // "count", "mean", "stddev", "min", "max" or a percentage such as "25%".
};

// Relations with more inputs.

// A comma in FROM is kCross.
struct Join {
  enum class Kind : uint8_t { kInner, kCross, kLeft, kRight, kFull, kSemi, kAnti };
  Kind kind = Kind::kInner;
  ExpressionPtr condition;
  Identifiers using_columns;
  bool natural = false;
  bool lateral = false;  // The right input may refer to the left.
};

// A chain of UNIONs of one kind is one node with many inputs. The others have two.
struct SetOperation {
  enum class Kind : uint8_t { kUnion, kIntersect, kExcept };
  Kind kind = Kind::kUnion;
  bool all = false;
  bool by_name = false;
  bool allow_missing_columns = false;
};

using RelationNode = std::variant<OneRow, Table, Read, LocalRelation, InlineTable, TableFunction, Resolved, Select,
                                  Filter, Sort, Limit, Alias, With, WithParameters, Hint, LateralView, Pivot, Unpivot,
                                  Sample, Repartition, WithColumns, RenameColumns, DropColumns, ToDataFrame, ToSchema,
                                  Deduplicate, FillNulls, DropNulls, ReplaceValues, Summary, Join, SetOperation>;

struct Relation {
  RelationNode node;
  Relations inputs;
  Position position;
  std::optional<int64_t> plan_id;

  template <typename Node>
  const Node* As() const {
    return std::get_if<Node>(&node);
  }
  const RelationPtr& input() const { return inputs[0]; }
};

RelationPtr MakeRelation(RelationNode node, Relations inputs = {}, Position position = {},
                         std::optional<int64_t> plan_id = std::nullopt);

ExpressionPtr Share(Expression expression);
ExpressionPtr Literal(Type type, Value value, Position position = {});
ExpressionPtr StringLiteral(std::string_view text, Position position = {});
ExpressionPtr ColumnRef(Name name, Position position = {});
ExpressionPtr Star(Position position = {});
ExpressionPtr Call(std::string function, Expressions args, Position position = {});
ExpressionPtr Cast(ExpressionPtr input, Type type, std::optional<EvalMode> mode = std::nullopt, Position position = {});
ExpressionPtr As(ExpressionPtr input, std::string alias);

// "`a`.`b`", as error messages print a name.
std::string QuoteName(const Name& name);
// In backticks only if it needs them.
std::string QuoteIfNeeded(std::string_view identifier);

}  // namespace hearth::ast
