#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "master/sql/ast.h"

namespace hearth::sql {

enum class TokenKind : uint8_t {
  kWord,    // A keyword or a plain identifier. `value` is in upper case.
  kSymbol,  // Also the "/*+" and "*/" around hints. ">>" is two tokens, as it also closes two types.
  kQuotedIdentifier,
  kString,
  kNumber,   // With its suffix. `value` is in upper case.
  kInvalid,  // A stray character, or a quote or comment that is never closed.
  kEnd,
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  std::string_view text;  // As written.
  std::string value;      // Without quotes and escapes.
  ast::Position position;
};

// In one statement. Each takes some hundred bytes by the time that it is analyzed.
inline constexpr size_t kMaxTokens = 5'000'000;

// Never fails, since SET takes any text. The last token is kEnd. The tokens point into `sql`.
// It stops at the first token past kMaxTokens.
std::vector<Token> Tokenize(std::string_view sql, const EvalContext& dialect = {});
// Keeps no token, and so has no limit. kEnd is left out.
void ForEachToken(std::string_view script, absl::FunctionRef<void(const Token&)> visit);

}  // namespace hearth::sql
