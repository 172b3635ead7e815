#include "master/analyzer/column_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/functions/coercion.h"
#include "common/functions/text/values.h"
#include "master/analyzer/spellings.h"

namespace hearth::analysis {
namespace {

using Kind = ast::ExpressionKind;
using Texts = std::vector<std::string>;

// CASE x WHEN ... holds x several times, so nesting it doubles the text at each level.
constexpr size_t kLongestName = 1 << 16;

std::string Commas(const Texts& texts) { return absl::StrJoin(texts, ", "); }

std::string Negated(const std::string& number) {
  return number.starts_with('-') ? number.substr(1) : number == "0" ? number : "-" + number;
}

bool IsInfix(std::string_view name) {
  constexpr std::string_view kInfix[] = {"+",  "-",  "*", "/", "%",   "div", "&",  "|",  "^",  "=",
                                         "<=", ">=", "<", ">", "<=>", "AND", "OR", "<<", ">>", ">>>"};
  return std::ranges::contains(kInfix, name);
}

std::string CaseText(const Texts& args) {
  std::string text = "CASE";
  for (size_t i = 0; i + 1 < args.size(); i += 2) absl::StrAppend(&text, " WHEN ", args[i], " THEN ", args[i + 1]);
  if (args.size() % 2 == 1) absl::StrAppend(&text, " ELSE ", args.back());
  return text + " END";
}

// Nothing for a call that is shown as name(args).
std::optional<std::string> OperatorText(std::string_view name, const Texts& args) {
  if (name == "when") return CaseText(args);
  if (args.size() >= 2 && IsInfix(name)) {
    std::string text = std::string(args.size() - 1, '(') + args[0];
    for (size_t i = 1; i < args.size(); ++i) absl::StrAppend(&text, " ", name, " ", args[i], ")");
    return text;
  }
  if (name == "in" && !args.empty())
    return absl::StrCat("(", args[0], " IN (", Commas(Texts(args.begin() + 1, args.end())), "))");
  const std::string_view pattern = SyntaxOf(name, args.size());
  if (pattern.empty()) return std::nullopt;
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) {
    text += pattern[i] == '$' ? args[pattern[++i] - '0'] : std::string(1, pattern[i]);
  }
  return text;
}

class Printer {
 public:
  Printer(const NameHints& hints, const EvalContext& context) : hints_(hints), context_(context) {}

  std::string Print(const ast::Expression& expression) const {
    if (const auto hint = hints_.texts.find(&expression); hint != hints_.texts.end()) return hint->second;
    std::string text = PrintNode(expression);
    if (text.size() > kLongestName) text = "...";
    return text;
  }

 private:
  std::string PrintNode(const ast::Expression& expression) const {
    const Texts args = PrintAll(expression.args);
    switch (expression.kind) {
      case Kind::kLiteral:
        return PrintLiteral(expression.value, expression.type);
      case Kind::kCall:
        return PrintCall(expression, args);
      case Kind::kCast:
        if (expression.type.IsNested()) return args[0];
        return absl::StrCat(expression.mode == EvalMode::kTry ? "TRY_CAST(" : "CAST(", args[0], " AS ",
                            WithoutCharLengths(expression.type).ToSql(), ")");
      case Kind::kAlias:
        return absl::StrCat(args[0], " AS ", ast::QuoteIfNeeded(expression.name[0]));
      case Kind::kExtract:
        return hints_.field_accesses.contains(&expression) ? absl::StrCat(args[0], ".", args[1])
                                                           : absl::StrCat(args[0], "[", args[1], "]");
      case Kind::kUpdateField:
        return absl::StrCat("update_fields(", args[0], args.size() > 1 ? ", WithField(" + args[1] : ", dropfield(",
                            "))");
      case Kind::kLambda:
        return absl::StrCat("lambdafunction(", args[0], ", ",
                            Commas(Texts(expression.name.size(), "namedlambdavariable()")), ")");
      case Kind::kNamedArgument:
        return args[0];
      case Kind::kScalarSubquery:
        return absl::StrCat("scalarsubquery(", PrintOuterReferences(expression), ")");
      case Kind::kExists:
        return absl::StrCat("exists(", PrintOuterReferences(expression), ")");
      case Kind::kInSubquery:
        return absl::StrCat("(", Commas(args), " IN (listquery(", PrintOuterReferences(expression), ")))");
      default:
        return absl::StrJoin(expression.name, ".");
    }
  }

  Texts PrintAll(const ast::Expressions& expressions) const {
    Texts texts;
    for (const ast::ExpressionPtr& expression : expressions) texts.push_back(Print(*expression));
    return texts;
  }

  std::string PrintLiteral(const Value& value, const Type& type) const {
    if (value.is_null()) return "NULL";
    if (type.IsNumeric() || type.Is(TypeId::kString)) return ValueToString(value, type, context_.time_zone);
    return ValueToSql(value, type, context_.time_zone);
  }

  std::string PrintOuterReferences(const ast::Expression& subquery) const {
    const auto names = hints_.outer_names.find(&subquery);
    return names == hints_.outer_names.end() ? "" : names->second;
  }

  std::string PrintCall(const ast::Expression& call, Texts args) const {
    const std::string written = absl::AsciiStrToLower(call.name[0]);
    const std::string_view name = ShownName(written);
    if (written == "negative" && call.position.line == 0) return absl::StrCat("negative(", Commas(args), ")");
    if (std::optional<std::string> text = OperatorText(name, args)) return *text;
    if (written == "mode" && args.size() == 2 && args[1] == "true")
      return absl::StrCat("mode() WITHIN GROUP (ORDER BY ", args[0], " DESC)");
    args.resize(std::min(args.size(), ShownArguments(written)));
    AppendDefaults(written, args);
    std::string text = absl::StrCat(name, "(", call.distinct ? "DISTINCT " : "", Commas(args), ")");
    if (written == "nth_value" && call.ignore_nulls.value_or(false)) text += " ignore nulls";
    if (!call.within_group.empty()) {
      const bool lists = written == "listagg" || written == "string_agg";
      const ast::SortOrder& first = call.within_group[0];
      const bool descending = first.descending != (written == "mode");  // Spark shows mode's order the other way round.
      absl::StrAppend(&text, " WITHIN GROUP (ORDER BY ",
                      lists ? PrintOrder(call.within_group) : Print(*first.expr) + (descending ? " DESC" : ""), ")");
    }
    if (call.filter) absl::StrAppend(&text, " FILTER (WHERE ", Print(*call.filter), ")");
    if (const auto window = hints_.windows.find(&call); window != hints_.windows.end()) {
      absl::StrAppend(&text, " OVER (", PrintWindow(*window->second, written, args), ")");
    }
    return text;
  }

  std::string PrintOrder(const std::vector<ast::SortOrder>& keys) const {
    Texts texts;
    for (const ast::SortOrder& key : keys) {
      texts.push_back(absl::StrCat(Print(*key.expr), key.descending ? " DESC" : " ASC",
                                   key.nulls_first ? " NULLS FIRST" : " NULLS LAST"));
    }
    return Commas(texts);
  }

  std::string PrintBound(const ast::FrameBound& bound) const {
    constexpr std::string_view kWords[] = {"UNBOUNDED PRECEDING", " PRECEDING", "CURRENT ROW", " FOLLOWING",
                                           "UNBOUNDED FOLLOWING"};
    if (bound.kind == ast::FrameBound::Kind::kPreceding && bound.offset->position.line == 0) {  // From a DataFrame.
      return absl::StrCat("-", Print(*bound.offset), " FOLLOWING");
    }
    return absl::StrCat(bound.offset ? Print(*bound.offset) : "", kWords[static_cast<int>(bound.kind)]);
  }

  std::string PrintFrame(const ast::WindowSpec& spec, std::string_view function, const Texts& args) const {
    if (spec.frame) {
      return absl::StrCat(spec.frame->range ? "RANGE" : "ROWS", " BETWEEN ", PrintBound(spec.frame->start), " AND ",
                          PrintBound(spec.frame->end));
    }
    if ((function == "lag" || function == "lead") && args.size() > 1) {
      const std::string bound = absl::StrCat(function == "lag" ? Negated(args[1]) : args[1], " FOLLOWING");
      return absl::StrCat("ROWS BETWEEN ", bound, " AND ", bound);
    }
    if (spec.order_by.empty()) return "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING";
    const bool ranks = function.ends_with("rank") || function == "row_number" || function == "ntile";
    return absl::StrCat(ranks ? "ROWS" : "RANGE", " BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW");
  }

  std::string PrintWindow(const ast::WindowSpec& spec, std::string_view function, const Texts& args) const {
    std::string text;
    if (!spec.partition_by.empty()) absl::StrAppend(&text, "PARTITION BY ", Commas(PrintAll(spec.partition_by)), " ");
    if (!spec.order_by.empty()) absl::StrAppend(&text, "ORDER BY ", PrintOrder(spec.order_by), " ");
    return text + PrintFrame(spec, function, args);
  }

  const NameHints& hints_;
  const EvalContext& context_;
};

}  // namespace

void NameHints::ListNames(const ast::Expression& star, const NamedList& values) {
  texts[&star] = absl::StrJoin(values, ", ", [](std::string* out, const Named& value) { *out += value.name; });
}

std::string ColumnName(const ast::Expression& expression, const NameHints& hints, const EvalContext& context) {
  if (expression.kind == Kind::kAlias) return expression.name[0];
  // The cast of a whole column keeps its name.
  if (const ast::Expression* inner = expression.kind == Kind::kCast ? expression.args[0].get() : nullptr) {
    if (inner->kind == Kind::kAlias) return inner->name[0];
    const auto hint = hints.texts.find(inner);
    if (inner->kind == Kind::kColumn &&
        (hint == hints.texts.end() ? inner->name.size() == 1 : hint->second == inner->name.back()))
      return inner->name.back();
  }
  return Printer(hints, context).Print(expression);
}

}  // namespace hearth::analysis
