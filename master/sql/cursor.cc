#include "master/sql/cursor.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace hearth::sql {
namespace {

constexpr ErrorClass kUnclosedComment{"UNCLOSED_BRACKETED_COMMENT", "42601", ErrorKind::kParse};
constexpr ErrorClass kTooComplex{"FAILED_TO_PARSE_TOO_COMPLEX", "54001", ErrorKind::kParse};
constexpr size_t kMaxRepeatedTokens = 1'000'000;
constexpr size_t kMaxQuotedBytes = 60;

std::string_view TakeWord(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

bool IsKeywordOrSymbol(const Token& token) {
  return token.kind == TokenKind::kWord || token.kind == TokenKind::kSymbol;
}

bool MayHoldSecret(std::string_view sql) {
  return absl::StrContainsIgnoreCase(sql, "password") || absl::StrContainsIgnoreCase(sql, "secret") ||
         absl::StrContainsIgnoreCase(sql, "jdbc");
}

}  // namespace

Cursor::Cursor(std::string_view sql, const ast::WithParameters& parameters, const EvalContext& dialect)
    : sql_(sql),
      parameters_(parameters),
      dialect_(dialect),
      tokens_(Tokenize(sql, dialect)),
      parentheses_(tokens_.size()) {
  if (tokens_.size() <= kMaxTokens + 1) {
    PairParentheses();
  } else {
    Fail(SqlError(kTooComplex, "The statement has more than {} tokens. Put its data in a table.", kMaxTokens));
  }
}

// Deciding here, from the inside out, what each pair holds spares the grammar all backtracking.
void Cursor::PairParentheses() {
  std::vector<size_t> closers;
  for (size_t i = tokens_.size(); i-- > 0;) {
    if (At(")", i)) closers.push_back(i);
    if (!At("(", i)) continue;
    parentheses_[i].close = closers.empty() ? tokens_.size() : closers.back();
    if (!closers.empty()) closers.pop_back();
    parentheses_[i].holds_query =
        AtQuery(i + 1) && (!At("(", i + 1) ||
                           AtAny(") UNION INTERSECT EXCEPT MINUS ORDER SORT CLUSTER DISTRIBUTE LIMIT OFFSET",
                                 parentheses_[i + 1].close + 1) ||
                           At("| >", parentheses_[i + 1].close + 1));
  }
}

bool Cursor::AtQuery(size_t ahead) const {
  if (At("(", ahead)) return parentheses_[at_ + ahead].holds_query;
  if (AtAny("SELECT WITH", ahead)) return true;
  // These may also be the names of columns.
  return AtAny("VALUES FROM TABLE", ahead) && (!Is(TokenKind::kSymbol, ahead + 1) || AtAny("( - ? :", ahead + 1));
}

const Token& Cursor::Next() {
  const Token& token = Peek();
  if (token.kind != TokenKind::kEnd) ++at_;
  return token;
}

bool Cursor::IsIdentifier(size_t ahead) const {
  return Is(TokenKind::kWord, ahead) || Is(TokenKind::kQuotedIdentifier, ahead);
}

size_t Cursor::Match(std::string_view phrase, size_t ahead) const {
  size_t count = 0;
  while (!phrase.empty()) {
    const Token& token = Peek(ahead + count++);
    if (!IsKeywordOrSymbol(token) || token.value[0] != phrase[0] || token.value != TakeWord(phrase)) return 0;
  }
  return count;
}

bool Cursor::AtAny(std::string_view choices, size_t ahead) const {
  const Token& token = Peek(ahead);
  if (!IsKeywordOrSymbol(token)) return false;
  while (!choices.empty()) {
    if (TakeWord(choices) == token.value) return true;
  }
  return false;
}

bool Cursor::Accept(std::string_view phrase) {
  const size_t count = Match(phrase, 0);
  at_ += count;
  return count > 0;
}

bool Cursor::AcceptAny(std::string_view choices) {
  if (!AtAny(choices)) return false;
  ++at_;
  return true;
}

void Cursor::Expect(std::string_view phrase) {
  while (!phrase.empty()) {
    const std::string_view word = TakeWord(phrase);
    if (!Accept(word)) FailExpecting(absl::StrCat("'", word, "'"));
  }
}

void Cursor::ExpectEnd() {
  while (At(";")) Next();
  if (!Is(TokenKind::kEnd)) FailExpecting("the end of the statement");
}

std::string_view Cursor::TextFrom(const Token& first) const {
  if (&first >= &Peek()) return "";
  return {first.text.begin(), tokens_[at_ - 1].text.end()};
}

std::string_view Cursor::TakeRest() {
  std::string_view rest(Peek().text.begin(), sql_.end());
  at_ = tokens_.size() - 1;
  while (!rest.empty() && (rest.back() == ';' || absl::ascii_isspace(rest.back()))) rest.remove_suffix(1);
  return rest;
}

ast::ExpressionPtr Cursor::BindParameter(const std::string& name, ast::Position position) {
  ++parameters_read_;
  ast::Expression unbound{.kind = ast::ExpressionKind::kParameter, .position = position};
  if (name.empty()) {
    const int index = positional_read_++;
    if (index < parameters_.positional.size()) return parameters_.positional[index];
    unbound.value = Value::Integer(index);
  } else {
    if (const auto found = parameters_.named.find(name); found != parameters_.named.end()) return found->second;
    unbound.name = {name};
  }
  return ast::Share(std::move(unbound));
}

void Cursor::Repeat(size_t tokens) {
  repeated_ += tokens;
  if (repeated_ <= kMaxRepeatedTokens) return;
  Fail(SqlError(kTooComplex, "The value that CASE or LIKE compares is too large to repeat. Name it in a subquery."));
}

void Cursor::Fail(const Status& error, ast::Position position) {
  if (status_.ok()) {
    status_ = AppendToMessage(error, absl::StrCat(" (line ", position.line, ", pos ", position.column, ")"));
  }
  at_ = tokens_.size() - 1;
}

std::string Cursor::DescribeNext() const {
  const Token& token = Peek();
  if (token.kind == TokenKind::kEnd) return "end of input";
  if (token.kind == TokenKind::kInvalid && token.text.size() > 1) return "a quote that is never closed";
  if (token.kind != TokenKind::kSymbol && MayHoldSecret(sql_)) return "the position given";
  size_t length = std::min(token.text.size(), kMaxQuotedBytes);
  while (length < token.text.size() && (token.text[length] & 0xC0) == 0x80) ++length;
  return absl::StrCat("'", token.text.substr(0, length), "'");
}

void Cursor::FailExpecting(std::string_view expected) {
  if (!status_.ok()) return;
  if (Is(TokenKind::kInvalid) && Peek().text.starts_with("/*")) {
    Fail(SqlError(kUnclosedComment, "A comment that starts with /* is never closed with */."));
  } else {
    Fail(SqlError(kSyntaxError, "Syntax error at or near {}: expected {}.", DescribeNext(), expected));
  }
}

void Cursor::FailUnsupported(std::string_view feature) {
  Fail(SqlError(kUnsupportedFeature, "Hearth does not support {}.", feature));
}

Cursor::Nested::Nested(Cursor& cursor) : cursor_(cursor), outer_peak_(cursor.peak_), outer_start_(cursor.rule_start_) {
  cursor_.rule_start_ = cursor_.at_ + cursor_.repeated_;
  cursor_.peak_ = cursor_.depth_++;
  Wrap();
}

Cursor::Nested::~Nested() {
  --cursor_.depth_;
  cursor_.rule_start_ = outer_start_;
  cursor_.peak_ = std::max(cursor_.peak_, outer_peak_);
}

void Cursor::Nested::Wrap() {
  if (++cursor_.peak_ <= kMaxDepth) return;
  cursor_.Fail(SqlError(kTooComplex, "The statement is nested more than {} levels deep.", kMaxDepth));
}

}  // namespace hearth::sql
