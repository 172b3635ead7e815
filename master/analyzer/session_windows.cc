#include "master/analyzer/session_windows.h"

#include "absl/strings/match.h"
#include "common/functions/call.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/relations.h"

namespace hearth::analysis {
namespace {

using ast::Call;
using ast::ExpressionPtr;
using Bound = ast::FrameBound::Kind;

constexpr char kName[] = "session_window";

bool IsSessionWindow(const ast::Expression& expression) {
  return expression.kind == ast::ExpressionKind::kCall && absl::EqualsIgnoreCase(expression.name[0], kName);
}

// Puts the column in place of each call, and keeps the first that it meets.
ExpressionPtr ReadColumn(const ExpressionPtr& expression, ExpressionPtr& call) {
  if (IsSessionWindow(*expression)) {
    if (!call) call = expression;
    return ast::ColumnRef({kName}, expression->position);
  }
  if (expression->args.empty() || !IsSessionWindow(*expression->args[0])) return expression;
  ast::Expression changed = *expression;
  changed.args[0] = ReadColumn(changed.args[0], call);
  return ast::Share(std::move(changed));
}

ExpressionPtr Highest(ExpressionPtr value, ast::WindowSpec window) {
  ast::Expression call = *Call("max", {std::move(value)});
  call.window = std::make_shared<const ast::WindowSpec>(std::move(window));
  return ast::Share(std::move(call));
}

// Replaces `name` in `input`, or adds it.
Status SetColumn(const std::string& name, ExpressionPtr value, ScopePtr& input, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(input, Apply(ast::WithColumns{{ast::As(std::move(value), name)}}, input, env));
  return OkStatus();
}

StatusOr<ExpressionPtr> AsTimestamp(const ExpressionPtr& time, const ScopePtr& input, const Environment& env) {
  Block block(input);
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr bound, Binder(env, block, Clause::kOther).Bind(*time));
  if (bound->type.Is(TypeId::kStruct)) return Call("window_time", {time});
  return IsAnyTimestamp(bound->type) ? time : ast::Cast(time, TypeId::kTimestamp);
}

// Each row opens a session of its own. Where `keys` are given, those that overlap or touch within a key become one.
Status AddSessions(const ast::Expression& call, const std::optional<ast::Expressions>& keys, ScopePtr& input,
                   const Environment& env) {
  if (call.args.size() != 2) return SqlError(kWrongArgumentCount, "`session_window` takes a time and a gap.");
  HEARTH_ASSIGN_OR_RETURN(const ExpressionPtr time, AsTimestamp(call.args[0], input, env));
  const ExpressionPtr start = ast::ColumnRef({kName, "start"}), end = ast::ColumnRef({kName, "end"});
  const auto set = [&](ExpressionPtr from, ExpressionPtr to) {
    return SetColumn(kName, Call("struct", {ast::As(std::move(from), "start"), ast::As(std::move(to), "end")}), input,
                     env);
  };
  HEARTH_RETURN_IF_ERROR(set(time, Call("+", {time, ast::Cast(call.args[1], TypeId::kCalendarInterval)})));
  HEARTH_ASSIGN_OR_RETURN(input, Apply(ast::Filter{Call("<", {start, end})}, input, env));
  if (!keys) return OkStatus();

  ast::WindowSpec in_order{.partition_by = *keys, .order_by = {{start}}}, earlier = in_order;
  earlier.frame = {.start = {Bound::kUnboundedPreceding},
                   .end = {Bound::kPreceding, ast::Literal(TypeId::kInt, Value::Integer(1))}};
  const ExpressionPtr continues = Call("<=", {start, Highest(end, earlier)});
  const ExpressionPtr opening = Call("if", {continues, ast::Literal({}, {}), start});
  HEARTH_RETURN_IF_ERROR(set(Highest(opening, in_order), end));
  ast::WindowSpec session{.partition_by = *keys};
  session.partition_by.push_back(start);
  return set(start, Highest(end, session));
}

}  // namespace

StatusOr<std::optional<ast::Select>> ComputeSessionWindows(const ast::Select& select, ScopePtr& input,
                                                           const Environment& env) {
  ast::Select changed = select;
  ExpressionPtr call;
  std::optional<ast::Expressions> keys;
  if (changed.group_by) {
    ast::Expressions others;
    for (ast::Grouping::Item& item : changed.group_by->items) {
      if (item.kind != ast::Grouping::Kind::kPlain) return std::nullopt;
      for (ExpressionPtr& written : item.sets[0]) {
        const size_t position = select.ordinals && written->type.Is(TypeId::kInt) ? written->value.int64() : 0;
        ExpressionPtr key = position - 1 < select.columns.size() ? select.columns[position - 1] : written;
        if (key->kind == ast::ExpressionKind::kAlias) key = key->args[0];
        if (!IsSessionWindow(*key)) {
          others.push_back(key);
        } else if (call) {
          return SqlError(kUnsupportedFeature, "GROUP BY can have only one `session_window`.");
        } else {
          written = ReadColumn(key, call);
        }
      }
    }
    if (!call) return std::nullopt;
    keys = std::move(others);
  }
  for (ExpressionPtr& column : changed.columns) column = ReadColumn(column, call);
  if (!call) return std::nullopt;
  HEARTH_RETURN_IF_ERROR(AddSessions(*call, keys, input, env));
  return changed;
}

}  // namespace hearth::analysis
