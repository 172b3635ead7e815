#pragma once

#include "master/sql/lexer.h"

namespace hearth::sql {

inline constexpr ErrorClass kSyntaxError{"PARSE_SYNTAX_ERROR", "42601", ErrorKind::kParse};
inline constexpr ErrorClass kInvalidSyntax{"INVALID_SQL_SYNTAX", "42000", ErrorKind::kParse};

// Walks the tokens of one text. The first failure is kept and moves the cursor to the end for good, so that every rule
// of the grammar unwinds by itself, returning a harmless value.
//
// A phrase is keywords in upper case or symbols, with spaces between them: "GROUP BY". Choices are single ones, with
// spaces between them too.
class Cursor {
 public:
  // The height of the tallest tree that the analyzer is given.
  static constexpr int kMaxDepth = 1000;

  // All must outlive the cursor.
  Cursor(std::string_view sql, const ast::WithParameters& parameters, const EvalContext& dialect);

  const EvalContext& dialect() const { return dialect_; }

  const Token& Peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& Next();
  ast::Position position() const { return Peek().position; }
  bool Is(TokenKind kind, size_t ahead = 0) const { return Peek(ahead).kind == kind; }
  bool IsIdentifier(size_t ahead = 0) const;
  bool At(std::string_view phrase, size_t ahead = 0) const { return Match(phrase, ahead) > 0; }
  bool AtAny(std::string_view choices, size_t ahead = 0) const;
  bool AtEnd(size_t ahead = 0) const { return Is(TokenKind::kEnd, ahead) || At(";", ahead); }
  bool Accept(std::string_view phrase);
  bool AcceptAny(std::string_view choices);
  void Expect(std::string_view phrase);
  void ExpectEnd();

  // Whether a query starts there, perhaps in parentheses.
  bool AtQuery(size_t ahead = 0) const;
  // At "(", how far ahead the token after its ")" is.
  size_t PastParentheses() const { return parentheses_[at_].close + 1 - at_; }
  // The text from `first` to the last token read.
  std::string_view TextFrom(const Token& first) const;
  // Reads all that is left, and returns it without the semicolons at its end.
  std::string_view TakeRest();

  // The value of :name, or with no name that of the next "?". A kParameter if it has none.
  ast::ExpressionPtr BindParameter(const std::string& name, ast::Position position);
  int parameters_read() const { return parameters_read_; }

  // How many tokens the innermost Nested has read, counting repeated ones.
  size_t RuleSize() const { return at_ + repeated_ - rule_start_; }
  // Counts tokens that the tree holds once more, as CASE x holds x for each WHEN. Nested, that grows exponentially.
  void Repeat(size_t tokens);

  void Fail(const Status& error, ast::Position position);
  void Fail(const Status& error) { Fail(error, position()); }
  // A syntax error at the next token. `expected` is what should be there.
  void FailExpecting(std::string_view expected);
  void FailUnsupported(std::string_view feature);
  const Status& status() const { return status_; }

  // Held by each rule that can contain itself.
  class Nested {
   public:
    explicit Nested(Cursor& cursor);
    ~Nested();
    // Counts a node that is put above all that the rule has read so far, as in a + b + c.
    void Wrap();

   private:
    Cursor& cursor_;
    const int outer_peak_;
    const size_t outer_start_;
  };

 private:
  struct Parenthesis {
    size_t close = 0;
    bool holds_query = false;
  };

  size_t Match(std::string_view phrase, size_t ahead) const;
  void PairParentheses();
  std::string DescribeNext() const;

  const std::string_view sql_;
  const ast::WithParameters& parameters_;
  const EvalContext& dialect_;
  const std::vector<Token> tokens_;
  std::vector<Parenthesis> parentheses_;  // One for each token, of meaning for "(".
  size_t at_ = 0;
  int positional_read_ = 0;
  int parameters_read_ = 0;
  size_t repeated_ = 0;
  size_t rule_start_ = 0;
  int depth_ = 0;
  int peak_ = 0;  // The greatest depth within the innermost Nested.
  Status status_;
};

// One or more items with commas between them.
template <typename Read>
auto ReadList(Cursor& in, Read read) {
  std::vector<decltype(read(in))> items;
  do {
    items.push_back(read(in));
  } while (in.Accept(","));
  return items;
}

template <typename Read>
auto ReadParenthesizedList(Cursor& in, Read read) {
  in.Expect("(");
  auto items = ReadList(in, read);
  in.Expect(")");
  return items;
}

}  // namespace hearth::sql
