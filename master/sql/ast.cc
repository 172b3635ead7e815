#include "master/sql/ast.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace hearth::ast {
namespace {

std::string Quote(std::string_view identifier) {
  return absl::StrCat("`", absl::StrReplaceAll(identifier, {{"`", "``"}}), "`");
}

}  // namespace

RelationPtr MakeRelation(RelationNode node, Relations inputs, Position position, std::optional<int64_t> plan_id) {
  return std::make_shared<const Relation>(std::move(node), std::move(inputs), position, plan_id);
}

ExpressionPtr Share(Expression expression) { return std::make_shared<const Expression>(std::move(expression)); }

ExpressionPtr Literal(Type type, Value value, Position position) {
  return Share({.position = position, .type = std::move(type), .value = std::move(value)});
}

ExpressionPtr StringLiteral(std::string_view text, Position position) {
  return Literal(TypeId::kString, Value::Text(text), position);
}

ExpressionPtr ColumnRef(Name name, Position position) {
  return Share({.kind = ExpressionKind::kColumn, .position = position, .name = std::move(name)});
}

ExpressionPtr Star(Position position) { return Share({.kind = ExpressionKind::kStar, .position = position}); }

ExpressionPtr Call(std::string function, Expressions args, Position position) {
  return Share(
      {.kind = ExpressionKind::kCall, .position = position, .name = {std::move(function)}, .args = std::move(args)});
}

ExpressionPtr Cast(ExpressionPtr input, Type type, std::optional<EvalMode> mode, Position position) {
  return Share({.kind = ExpressionKind::kCast,
                .position = position,
                .args = {std::move(input)},
                .type = std::move(type),
                .mode = mode});
}

ExpressionPtr As(ExpressionPtr input, std::string alias) {
  const Position position = input->position;
  return Share(
      {.kind = ExpressionKind::kAlias, .position = position, .name = {std::move(alias)}, .args = {std::move(input)}});
}

std::string QuoteName(const Name& name) {
  return absl::StrJoin(name, ".", [](std::string* out, const std::string& part) { *out += Quote(part); });
}

std::string QuoteIfNeeded(std::string_view identifier) {
  const bool plain = !identifier.empty() && !absl::ascii_isdigit(identifier[0]) &&
                     std::ranges::all_of(identifier, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  return plain ? std::string(identifier) : Quote(identifier);
}

}  // namespace hearth::ast
