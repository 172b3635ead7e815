#include "common/sources/jdbc/pushdown.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/functions/calendar.h"
#include "common/functions/text/utf8.h"

namespace hearth::jdbc {
namespace {

using MaybeCondition = std::optional<Condition>;

// Databases bound the parameters and the depth of a statement.
constexpr size_t kMaxParameters = 2000;
constexpr int kMaxDepth = 32;

struct Operator {
  std::string_view name;
  std::string_view negation;
  std::string_view mirror;
};
constexpr Operator kOperators[] = {{"=", "<>", "="},  {"<>", "=", "<>"}, {"<", ">=", ">"},
                                   {"<=", ">", ">="}, {">", "<=", "<"},  {">=", "<", "<="}};

const Operator* FindOperator(std::string_view name) {
  const auto found = std::ranges::find(kOperators, name, &Operator::name);
  return found == std::end(kOperators) ? nullptr : found;
}

// An AND may leave out a term, as it then lets more rows pass. An OR may not.
MaybeCondition Combine(bool all, const std::vector<MaybeCondition>& terms) {
  Condition result;
  for (const MaybeCondition& term : terms) {
    const bool usable = term && result.sql.parameters.size() + term->sql.parameters.size() <= kMaxParameters;
    if (!usable && !all) return std::nullopt;
    result.exact &= usable && term->exact;
    if (usable) result.sql.Add(result.sql.text.empty() ? "(" : all ? " AND " : " OR ").Add(term->sql);
  }
  if (result.sql.text.empty()) return std::nullopt;
  result.sql.Add(")");
  return result;
}

bool IsPortable(const Type& type, const Value& value) {
  if (value.is_null()) return false;
  if (type.IsReal()) return std::isfinite(value.real());
  if (type.Is(TypeId::kString)) {
    // One of MariaDB's SQL modes takes an empty string for NULL.
    const std::string& text = value.text();
    return !text.empty() && !text.contains('\0') && IsValidUtf8(text);
  }
  return IsPortableTime(type, value);
}

// Whether the cast keeps every value as it is.
bool IsWidening(const Type& from, const Type& to) {
  if (from.Is(TypeId::kFloat)) return to.Is(TypeId::kDouble);
  if (!from.IsExactNumeric() || !to.IsExactNumeric() || to.scale() < from.scale()) return false;
  return to.range().max / PowerOfTen(to.scale() - from.scale()) >= from.range().max;
}

std::string EscapeLike(std::string_view text) {
  return absl::StrReplaceAll(text, {{"!", "!!"}, {"%", "!%"}, {"_", "!_"}});
}

// A pattern whose escape character is '!', which no SQL mode treats specially. As `_` would match one byte rather than
// one character, it becomes `%` and the pattern is not exact.
std::optional<std::string> LikePattern(std::string_view function, std::string_view text, bool& exact) {
  if (function != "like") {
    return absl::StrCat(function == "startswith" ? "" : "%", EscapeLike(text), function == "endswith" ? "" : "%");
  }
  std::string pattern;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' || text[i] == '_') {
      exact &= text[i] == '%';
      pattern += '%';
      continue;
    }
    if (text[i] == '\\' && (++i == text.size() || !std::string_view("%_\\").contains(text[i]))) return std::nullopt;
    pattern += EscapeLike(text.substr(i, 1));
  }
  return pattern;
}

class Translator {
 public:
  explicit Translator(const PushdownScope& scope) : scope_(scope) {}

  // For the rows at which `expr` is `wanted`, and so not NULL.
  MaybeCondition Translate(const Expr& expr, bool wanted, int depth) const {
    if (expr.is_column()) return Compare(expr, "=", *MakeBoolean(wanted));
    if (expr.kind != ExprKind::kCall || depth > kMaxDepth) return std::nullopt;
    const std::string& name = expr.name;
    if (name == "not") return Translate(*expr.args[0], !wanted, depth + 1);
    if (name == "and" || name == "or") {
      std::vector<MaybeCondition> terms;
      for (const ExprPtr& arg : expr.args) terms.push_back(Translate(*arg, wanted, depth + 1));
      return Combine((name == "and") == wanted, terms);
    }
    if (name == "isnull" || name == "isnotnull") return NullTest(*expr.args[0], (name == "isnull") == wanted);
    if (name == "in") return In(expr, wanted);
    if (expr.args.size() != 2) return std::nullopt;
    if (name == "like" || name == "startswith" || name == "endswith" || name == "contains") return Like(expr, wanted);
    const bool mirrored = expr.args[0]->is_literal();
    const Expr& operand = *expr.args[mirrored];
    const Expr& literal = *expr.args[!mirrored];
    if (name == "<=>") {
      if (wanted) return Compare(operand, "=", literal);
      return Combine(/*all=*/false, {NullTest(operand, true), Compare(operand, "<>", literal)});
    }
    const Operator* op = FindOperator(name);
    if (op == nullptr) return std::nullopt;
    if (mirrored) op = FindOperator(op->mirror);
    return Compare(operand, wanted ? op->name : op->negation, literal);
  }

 private:
  // Null unless `expr` is a column on which the database can do at least `filtering`.
  const RemoteColumn* ColumnOf(const Expr& expr, Filtering filtering) const {
    const Expr& inner = expr.IsCall("cast") && IsWidening(expr.args[0]->type, expr.type) ? *expr.args[0] : expr;
    const auto found = inner.is_column() ? scope_.columns.find(inner.column) : scope_.columns.end();
    return found != scope_.columns.end() && found->second->filtering >= filtering ? found->second : nullptr;
  }

  std::string Name(const RemoteColumn& column) const { return scope_.dialect.Quote(column.name); }

  MaybeCondition NullTest(const Expr& operand, bool null) const {
    const RemoteColumn* column = ColumnOf(operand, Filtering::kNullTests);
    if (column == nullptr || (null && column->hidden_nulls)) return std::nullopt;
    return Condition{Name(*column) + (null ? " IS NULL" : " IS NOT NULL"), !column->hidden_nulls};
  }

  MaybeCondition Test(const RemoteColumn& column, std::string_view op, const Type& type, const Value& value) const {
    return Condition{Sql(absl::StrCat(Name(column), " ", op, " ")).Bind(type, value), !column.hidden_nulls};
  }

  MaybeCondition Compare(const Expr& operand, std::string_view op, const Expr& literal) const {
    const RemoteColumn* column = ColumnOf(operand, Filtering::kValues);
    if (column == nullptr || !literal.is_literal() || !IsPortable(literal.type, literal.value)) return std::nullopt;
    if (op == "=" && literal.type.Is(TypeId::kBoolean)) {
      // A TINYINT(1) that holds 2 must arrive and be reported, not vanish.
      return Test(*column, "<>", literal.type, Value::Integer(!literal.value.integer()));
    }
    if (literal.type.Is(TypeId::kTimestamp) &&
        (column->type.Is(TypeId::kTimestampNtz) || column->filtering == Filtering::kValuesInServerZone)) {
      return CompareWallClock(*column, op, literal.value.int64());
    }
    if (op == "=" || op == "<>") return Membership(*column, {&literal}, op == "=");
    if (!literal.type.Is(TypeId::kString)) return Test(*column, op, literal.type, literal.value);
    const auto [bytewise, type] = scope_.dialect.Bytewise(Name(*column));
    return Condition{Sql(absl::StrCat(bytewise, " ", op, " ")).Bind(type, literal.value)};
  }

  // Near a change of offset, clocks and instants are not in the same order, so the test allows for every offset there.
  MaybeCondition CompareWallClock(const RemoteColumn& column, std::string_view op, int64_t instant) const {
    std::pair<int64_t, int64_t> offsets(-kMicrosPerDay, kMicrosPerDay);
    if (column.filtering != Filtering::kValuesInServerZone) {
      const auto offset_at = [&](int64_t micros) { return ToWallClock(micros, scope_.zone) - micros; };
      offsets =
          std::minmax({offset_at(instant - kMicrosPerDay), offset_at(instant), offset_at(instant + kMicrosPerDay)});
    }
    const auto test = [&](std::string_view bound, int64_t offset) {
      return Test(column, bound, TypeId::kTimestampNtz, Value::Integer(instant + offset));
    };
    if (offsets.first == offsets.second) return test(op, offsets.first);
    if (op == "<>") return std::nullopt;
    MaybeCondition range = Combine(/*all=*/true, {op.starts_with('<') ? std::nullopt : test(">=", offsets.first),
                                                  op.starts_with('>') ? std::nullopt : test("<=", offsets.second)});
    range->exact = false;
    return range;
  }

  MaybeCondition In(const Expr& in, bool wanted) const {
    const Expr& operand = *in.args[0];
    const RemoteColumn* column = ColumnOf(operand, Filtering::kValues);
    if (column == nullptr || in.args.size() < 2) return std::nullopt;
    std::vector<const Expr*> literals;
    for (size_t i = 1; i < in.args.size(); ++i) {
      if (!in.args[i]->is_literal() || !IsPortable(in.args[i]->type, in.args[i]->value)) return std::nullopt;
      literals.push_back(in.args[i].get());
    }
    if (!operand.type.Is(TypeId::kTimestamp) && !operand.type.Is(TypeId::kBoolean) && !operand.type.IsReal()) {
      return Membership(*column, literals, wanted);
    }
    std::vector<MaybeCondition> terms;
    for (const Expr* literal : literals) terms.push_back(Compare(operand, wanted ? "=" : "<>", *literal));
    return Combine(/*all=*/!wanted, terms);
  }

  MaybeCondition Membership(const RemoteColumn& column, const std::vector<const Expr*>& literals, bool wanted) const {
    const auto list = [&](const std::string& operand, const Type& type) {
      Sql sql(operand + (wanted ? " IN (" : " NOT IN ("));
      for (size_t i = 0; i < literals.size(); ++i) sql.Add(i == 0 ? "" : ", ").Bind(type, literals[i]->value);
      return Condition{sql.Add(")"), !column.hidden_nulls};
    };
    const Type& type = literals[0]->type;
    if (!type.Is(TypeId::kString)) return list(Name(column), type);
    const auto [bytewise, bytes] = scope_.dialect.Bytewise(Name(column));
    // The column's own collation finds a superset and can use an index, but its character set may hold only ASCII.
    const bool ascii = std::ranges::all_of(
        literals, [](const Expr* literal) { return std::ranges::all_of(literal->value.text(), absl::ascii_isascii); });
    if (!wanted || !ascii) return list(bytewise, bytes);
    return Combine(/*all=*/true, {list(Name(column), type), list(bytewise, bytes)});
  }

  MaybeCondition Like(const Expr& call, bool wanted) const {
    const RemoteColumn* column = ColumnOf(*call.args[0], Filtering::kValues);
    const Expr& text = *call.args[1];
    if (column == nullptr || !text.is_literal() || !text.type.Is(TypeId::kString)) return std::nullopt;
    if (!IsPortable(text.type, text.value)) return std::nullopt;
    bool exact = true;
    const std::optional<std::string> pattern = LikePattern(call.name, text.value.text(), exact);
    if (!pattern || (!wanted && !exact)) return std::nullopt;
    const auto [bytewise, type] = scope_.dialect.Bytewise(Name(*column));
    Sql sql(bytewise + (wanted ? " LIKE " : " NOT LIKE "));
    return Condition{sql.Bind(type, Value::Text(*pattern)).Add(" ESCAPE '!'"), exact};
  }

  const PushdownScope& scope_;
};

}  // namespace

std::optional<Condition> TranslateFilter(const Expr& filter, const PushdownScope& scope) {
  return Combine(/*all=*/true, {Translator(scope).Translate(filter, /*wanted=*/true, 0)});
}

bool IsPortableTime(const Type& type, const Value& value) {
  const bool timestamp = type.Is(TypeId::kTimestamp) || type.Is(TypeId::kTimestampNtz);
  if (!timestamp && !type.Is(TypeId::kDate)) return true;
  // The first and last years stand for PostgreSQL's infinities.
  const int64_t days = timestamp ? FloorDivide(value.int64(), kMicrosPerDay) : value.int64();
  return days >= DaysFromCivil({2, 1, 1}) && days < DaysFromCivil({9999, 1, 1});
}

}  // namespace hearth::jdbc
