#include "common/plan/print.h"

#include <algorithm>
#include <charconv>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/time/civil_time.h"
#include "common/plan/walk.h"
#include "common/sources/source.h"

namespace hearth {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr size_t kLongestExpr = 2000;

template <typename Item, typename Printer>
std::string Joined(const std::vector<Item>& items, const Printer& print) {
  return absl::StrJoin(items, ", ", [&](std::string* out, const Item& item) { out->append(print(item)); });
}

std::string PrintScaled(Int128 value, int scale) {
  std::string digits;
  for (Int128 rest = value; rest != 0 || std::ssize(digits) <= scale; rest /= 10) {
    digits += static_cast<char>('0' + std::abs(static_cast<int>(rest % 10)));
  }
  if (scale > 0) digits.insert(scale, ".");
  if (value < 0) digits += '-';
  return {digits.rbegin(), digits.rend()};
}

std::string PrintInteger(const Type& type, const Value& value) {
  switch (type.id()) {
    case TypeId::kBoolean:
      return value.int64() ? "true" : "false";
    case TypeId::kDate:
      return absl::FormatCivilTime(absl::CivilDay() + value.int64());
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:
      return absl::FormatTime(type.Is(TypeId::kTimestamp) ? "%Y-%m-%d %H:%M:%E*SZ" : "%Y-%m-%d %H:%M:%E*S",
                              absl::FromUnixMicros(value.int64()), absl::UTCTimeZone());
    case TypeId::kYearMonthInterval:
      return StrCat(value.int64(), " months");
    case TypeId::kDayTimeInterval:
      return StrCat(PrintScaled(value.integer(), 6), " seconds");
    case TypeId::kCalendarInterval: {
      const CalendarInterval interval = CalendarInterval::Unpack(value.integer());
      return StrCat(interval.months, " months ", interval.days, " days ", PrintScaled(interval.micros, 6), " seconds");
    }
    default:
      return PrintScaled(value.integer(), type.scale());
  }
}

void AppendValue(const Type& type, const Value& value, std::string& out) {
  switch (value.kind()) {
    case Value::Kind::kNull:
      return StrAppend(&out, "null");
    case Value::Kind::kInteger:
      return StrAppend(&out, PrintInteger(type, value));
    case Value::Kind::kReal: {
      char digits[32];
      out.append(digits, std::to_chars(digits, std::end(digits), value.real()).ptr);
      return;
    }
    case Value::Kind::kText: {
      const std::string_view text = std::string_view(value.text()).substr(0, kLongestExpr);
      return StrAppend(&out,
                       type.Is(TypeId::kBinary) ? "0x" + absl::BytesToHexString(text) : absl::Utf8SafeCEscape(text));
    }
    case Value::Kind::kList:
      out += '[';
      for (size_t i = 0; i < value.items().size() && out.size() < kLongestExpr; ++i) {
        if (i > 0) out += ',';
        AppendValue(type.Is(TypeId::kStruct) ? type.fields()[i].type : type.element(), value.items()[i], out);
      }
      out += ']';
  }
}

std::string PrintAttribute(const Attribute& attribute) { return StrCat(attribute.name, "#", attribute.id); }

// Empty for a call that is not written between its operands.
std::string_view InfixOf(std::string_view name) {
  static constexpr std::pair<std::string_view, std::string_view> kOperators[] = {
      {"and", " AND "}, {"or", " OR "},      {"=", " = "},        {"<>", " <> "},    {"<", " < "},
      {"<=", " <= "},   {">", " > "},        {">=", " >= "},      {"<=>", " <=> "},  {"like", " LIKE "},
      {"add", " + "},   {"subtract", " - "}, {"multiply", " * "}, {"divide", " / "},
  };
  for (const auto& [call, infix] : kOperators) {
    if (call == name) return infix;
  }
  return {};
}

class ExprPrinter {
 public:
  std::string Print(const Expr& expr) {
    Append(expr);
    if (out_.size() <= kLongestExpr) return std::move(out_);
    size_t end = kLongestExpr;
    while ((out_[end] & 0xC0) == 0x80) --end;  // Not inside a character.
    return out_.substr(0, end) + "...";
  }

 private:
  void Append(const Expr& expr) {
    if (out_.size() > kLongestExpr) return;
    switch (expr.kind) {
      case ExprKind::kColumn:
        return StrAppend(&out_, expr.name, "#", expr.column);
      case ExprKind::kLiteral:
        return AppendValue(expr.type, expr.value, out_);
      case ExprKind::kCall:
        return AppendCall(expr);
      case ExprKind::kLambda:
        return AppendList(StrCat("(", Joined(expr.parameters, PrintAttribute), ") -> "), expr.args, "", "");
      case ExprKind::kAggregate:
        AppendList(StrCat(expr.name, expr.distinct ? "(DISTINCT " : "("), expr.args, ", ", ")");
        if (expr.ignore_nulls) out_ += " IGNORE NULLS";
        if (expr.filter) AppendList(" FILTER (WHERE ", {&expr.filter, 1}, "", ")");
        return;
      case ExprKind::kSubquery:
        return AppendList(StrCat(expr.name, "-subquery("), expr.args, ", ", ")");
    }
  }

  void AppendCall(const Expr& call) {
    const std::span<const ExprPtr> args = call.args;
    if (const std::string_view infix = InfixOf(call.name); !infix.empty()) return AppendList("(", args, infix, ")");
    if (call.name == "cast") return AppendList("cast(", args, ", ", StrCat(" as ", call.type.ToString(), ")"));
    if (call.name == "not") return AppendList("NOT ", args, "", "");
    if (call.name != "in") return AppendList(StrCat(call.name, "("), args, ", ", ")");
    Append(*args[0]);
    AppendList(" IN (", args.subspan(1), ",", ")");
  }

  void AppendList(std::string_view open, std::span<const ExprPtr> exprs, std::string_view separator,
                  std::string_view close) {
    out_ += open;
    for (size_t i = 0; i < exprs.size() && out_.size() <= kLongestExpr; ++i) {
      if (i > 0) out_ += separator;
      Append(*exprs[i]);
    }
    out_ += close;
  }

  std::string out_;
};

std::string PrintNamed(const std::vector<NamedExpr>& columns) {
  return Joined(columns, [](const NamedExpr& column) {
    if (column.expr->is_column() && column.expr->column == column.attribute.id) return PrintAttribute(column.attribute);
    return StrCat(PrintExpr(*column.expr), " AS ", PrintAttribute(column.attribute));
  });
}

std::string PrintBound(const FrameBound& bound) {
  if (bound.kind == FrameBound::Kind::kOffset) return PrintExpr(*bound.offset);
  return bound.kind == FrameBound::Kind::kUnbounded ? "UNBOUNDED" : "CURRENT ROW";
}

std::string_view HintName(JoinHint hint) {
  return hint == JoinHint::kBroadcast ? "broadcast" : hint == JoinHint::kShuffle ? "shuffle" : "none";
}

std::string Details(const Scan& scan) {
  std::string text = StrCat(scan.source ? scan.source->Describe() + " " : "", PrintAttributes(scan.output));
  if (scan.limit) StrAppend(&text, ", limit=", *scan.limit);
  return text;
}

std::string Details(const CacheScan& scan) {
  return StrCat(scan.name, scan.name.empty() ? "" : " ", PrintAttributes(scan.output));
}

std::string Details(const StageInput& input) { return PrintAttributes(input.output); }
std::string Details(const Values& values) {
  return StrCat(PrintAttributes(values.output), ", rows=", values.rows.rows);
}
std::string Details(const Filter& filter) { return PrintExpr(*filter.condition); }
std::string Details(const Project& project) { return StrCat("[", PrintNamed(project.columns), "]"); }
std::string Details(const Union& all) { return PrintAttributes(all.output); }
std::string Details(const Hint& hint) { return std::string(HintName(hint.hint)); }
std::string Details(const Shared& shared) { return StrCat("id=", shared.id, ", ", PrintAttributes(shared.output)); }

std::string Details(const Expand& expand) {
  const auto print = [](const Exprs& projection) { return StrCat("[", PrintExprs(projection), "]"); };
  return StrCat("[", Joined(expand.projections, print), "], ", PrintAttributes(expand.output));
}

std::string Details(const Join& join) {
  static constexpr const char* kKinds[] = {"Inner",    "LeftOuter", "RightOuter",    "FullOuter",
                                           "LeftSemi", "LeftAnti",  "ExistenceJoin", "LeftSingle"};
  std::string text;
  for (const auto side : {&JoinKey::left, &JoinKey::right}) {
    const auto print = [&](const JoinKey& key) {
      return PrintExpr(*(key.*side)) + (key.nulls_equal ? " OR NULL" : "");
    };
    if (!join.keys.empty()) StrAppend(&text, "[", Joined(join.keys, print), "], ");
  }
  text += kKinds[static_cast<int>(join.kind)];
  if (join.kind == JoinKind::kMark) StrAppend(&text, "(", PrintAttribute(join.mark), ")");
  StrAppend(&text, join.null_aware ? ", NullAware" : "", join.build_left ? ", BuildLeft" : ", BuildRight");
  if (join.condition) StrAppend(&text, ", ", PrintExpr(*join.condition));
  if (join.left_hint != JoinHint::kNone) StrAppend(&text, ", leftHint=", HintName(join.left_hint));
  if (join.right_hint != JoinHint::kNone) StrAppend(&text, ", rightHint=", HintName(join.right_hint));
  return text;
}

std::string Details(const Aggregate& aggregate) {
  return StrCat(aggregate.partial ? "partial, " : "", "keys=[", PrintNamed(aggregate.keys), "], functions=[",
                PrintNamed(aggregate.aggregates), "]");
}

std::string Details(const Window& window) {
  const auto print = [](const WindowCall& call) {
    return StrCat(PrintExpr(*call.call), call.range_frame ? " RANGE " : " ROWS ", PrintBound(call.start), " TO ",
                  PrintBound(call.end), " AS ", PrintAttribute(call.attribute));
  };
  return StrCat("[", Joined(window.calls, print), "], [", PrintExprs(window.partition_by), "], [",
                PrintSortKeys(window.order_by), "]");
}

std::string Details(const Generate& generate) {
  return StrCat(PrintExpr(*generate.list), generate.outer ? ", outer, [" : ", [",
                generate.position ? PrintAttribute(*generate.position) + ", " : "", PrintAttribute(generate.element),
                "]");
}

std::string Details(const Sort& sort) {
  return StrCat("[", PrintSortKeys(sort.keys), "]", sort.global ? "" : ", within partitions",
                sort.limit ? StrCat(", limit=", *sort.limit) : "");
}

std::string Details(const Limit& limit) {
  return StrCat(limit.from_end ? "last " : "", limit.count ? StrCat(*limit.count) : "all",
                limit.offset > 0 ? StrCat(", offset=", limit.offset) : "");
}

std::string Details(const Repartition& repartition) {
  static constexpr const char* kKinds[] = {"hash", "range", "round robin", "coalesce"};
  std::string text = kKinds[static_cast<int>(repartition.kind)];
  if (!repartition.keys.empty()) {
    StrAppend(&text, " [", Joined(repartition.keys, [](const SortKey& key) { return PrintExpr(*key.expr); }), "]");
  }
  if (repartition.partitions) StrAppend(&text, ", partitions=", *repartition.partitions);
  return text;
}

class TreePrinter {
 public:
  explicit TreePrinter(const NodePrinter& print_node) : print_node_(print_node) {}

  std::string Print(const PlanPtr& plan) {
    Append(*plan);
    return std::move(out_);
  }

 private:
  void Append(const Plan& plan) {
    StrAppend(&out_, print_node_(plan), "\n");
    if (const Shared* shared = plan.As<Shared>(); shared && !shown_.insert(shared->id).second) return;
    Plans children;
    for (const ExprPtr& expr : SubqueriesOf(plan)) children.push_back(expr->subquery);
    const size_t subqueries = children.size();
    children.insert(children.end(), plan.inputs.begin(), plan.inputs.end());
    for (size_t i = 0; i < children.size(); ++i) {
      const bool last = i + 1 == children.size();
      StrAppend(&out_, indent_, last ? "+- " : ":- ", i < subqueries ? "Subquery: " : "");
      indent_ += last ? "   " : ":  ";
      Append(*children[i]);
      indent_.resize(indent_.size() - 3);
    }
  }

  const NodePrinter& print_node_;
  absl::flat_hash_set<int64_t> shown_;
  std::string indent_;
  std::string out_;
};

}  // namespace

std::string PrintExpr(const Expr& expr) { return ExprPrinter().Print(expr); }

std::string PrintExprs(const Exprs& exprs) {
  return Joined(exprs, [](const ExprPtr& expr) { return PrintExpr(*expr); });
}

std::string PrintAttributes(const Attributes& attributes) {
  return StrCat("[", Joined(attributes, PrintAttribute), "]");
}

std::string PrintSortKeys(const std::vector<SortKey>& keys) {
  return Joined(keys, [](const SortKey& key) {
    return StrCat(PrintExpr(*key.expr), key.descending ? " DESC" : " ASC",
                  key.nulls_first ? " NULLS FIRST" : " NULLS LAST");
  });
}

std::string PrintNodeDetails(const Plan& plan) {
  return std::visit([](const auto& node) { return Details(node); }, plan.node);
}

std::string PrintNode(const Plan& plan) {
  static constexpr const char* kNames[] = {"Scan",        "InMemoryTableScan",
                                           "StageInput",  "LocalTableScan",
                                           "Filter",      "Project",
                                           "Expand",      "Join",
                                           "Aggregate",   "Window",
                                           "Generate",    "Sort",
                                           "Limit",       "Union",
                                           "Repartition", "Hint",
                                           "Shared"};
  static_assert(std::size(kNames) == std::variant_size_v<PlanNode>);
  return StrCat(kNames[plan.node.index()], " ", PrintNodeDetails(plan));
}

std::string PrintPlan(const PlanPtr& plan, const NodePrinter& print_node) {
  return TreePrinter(print_node).Print(plan);
}

}  // namespace hearth
