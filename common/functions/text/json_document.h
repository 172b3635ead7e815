#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/memory/buffer.h"

namespace hearth {

// Spark's JSON is wider than the standard's, and its numbers are needed as they are written.

struct JsonDialect {
  bool single_quotes = true;
  bool non_numeric_numbers = true;
  bool comments = false;
  bool unquoted_names = false;
  bool leading_zeros = false;
  bool any_escape = false;
  bool control_characters = false;
};

enum class JsonKind : uint8_t { kNull, kBoolean, kInteger, kReal, kString, kArray, kObject };

// The members of an object follow it as pairs of a name and a value.
struct JsonToken {
  const char* data;
  uint32_t size;
  uint32_t extent;  // How many tokens it spans, with those within it.
  JsonKind kind;
  bool escaped;
};

// A value in a JsonDocument, valid until that parses again.
class JsonValue {
 public:
  explicit JsonValue(const JsonToken* token) : token_(token) {}

  JsonKind kind() const { return token_->kind; }
  std::string_view raw() const { return {token_->data, token_->size}; }
  // A string's contents, which may be put in `scratch`; any other value as it is written.
  std::string_view Text(std::string& scratch) const {
    if (kind() != JsonKind::kString) return raw();
    const std::string_view contents = raw().substr(1, token_->size - 2);
    return token_->escaped ? Unescape(contents, scratch) : contents;
  }

  // These do nothing for other kinds of value.
  template <typename Visitor>
  void ForEachElement(Visitor visit) const {
    if (kind() != JsonKind::kArray) return;
    for (const JsonToken* next = token_ + 1; next < token_ + token_->extent; next += next->extent)
      visit(JsonValue(next));
  }
  template <typename Visitor>
  void ForEachMember(Visitor visit) const {
    if (kind() != JsonKind::kObject) return;
    std::string scratch;
    for (const JsonToken* name = token_ + 1; name < token_ + token_->extent; name += 1 + name[1].extent) {
      visit(JsonValue(name).Text(scratch), JsonValue(name + 1));
    }
  }

 private:
  static std::string_view Unescape(std::string_view contents, std::string& scratch);

  const JsonToken* token_;
};

class JsonDocument {
 public:
  explicit JsonDocument(JsonDialect dialect = {}) : dialect_(dialect) {}

  // Any number of values, in under 4 GB of text that must outlive them. Returns false on bad syntax.
  bool Parse(std::string_view text);
  // The first of them, or nothing if there is none or the syntax is bad.
  std::optional<JsonValue> ParseFirst(std::string_view text) {
    tokens_.Clear();
    next_ = text.data();
    end_ = next_ + text.size();
    return ParseValue(0) ? std::optional(JsonValue(tokens_.data())) : std::nullopt;
  }
  // Where the last Parse stopped.
  const char* position() const { return next_; }

  template <typename Visitor>
  void ForEachRoot(Visitor visit) const {
    for (const JsonToken* next = tokens_.begin(); next < tokens_.end(); next += next->extent) visit(JsonValue(next));
  }

 private:
  char Peek();
  bool ParseValue(int depth);
  bool ParseMembers(bool named, int depth);
  bool ParseName();
  bool ParseString(bool& escaped);
  bool ParseNumber(JsonKind& kind);
  bool SkipWord(std::string_view word);
  size_t SkipDigits();

  const JsonDialect dialect_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  Array<JsonToken> tokens_;
};

}  // namespace hearth
