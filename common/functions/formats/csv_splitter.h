#pragma once

#include <deque>
#include <vector>

#include "common/functions/formats/option_reader.h"

namespace hearth {

struct CsvDialect {
  std::string separator = ",";
  char quote = '"';  // These three are '\0' if there is none.
  char escape = '\\';
  char comment = '\0';
  char line_end = '\0';  // If it is not a line feed or a carriage return.
  bool doubled_quotes = true;
  bool breaks_in_quotes = true;
  bool trim_start = false;
  bool trim_end = false;

  static CsvDialect From(OptionReader& options);
};

struct CsvField {
  const char* data;
  uint32_t size;
  bool quoted;

  std::string_view text() const { return {data, size}; }
};

// Which fields stand for NULL, and for the empty string.
struct CsvBlanks {
  std::string null_text;
  std::string empty_text;

  static CsvBlanks From(const OptionReader& options) { return {options.Text("nullValue"), options.Text("emptyValue")}; }

  // Nothing for NULL.
  std::optional<std::string_view> ValueOf(const CsvField& field) const {
    const std::string_view text = field.size == 0 && field.quoted ? empty_text : field.text();
    return (field.size == 0 && !field.quoted) || text == null_text ? std::nullopt : std::optional(text);
  }
};

struct CsvRecord {
  std::string_view text;
  uint32_t first_field;
  uint32_t field_count;
  bool unclosed_quote;
};

// Splits text into records and fields. Comments and blank lines yield none.
class CsvSplitter {
 public:
  // What comes after the text that is being split.
  enum class Rest : uint8_t { kNextWindow, kOtherPiece, kNothing };

  // `dialect` must outlive it.
  explicit CsvSplitter(const CsvDialect& dialect);

  // `text` is whole lines, followed by Buffer::kPadding readable bytes.
  void Start(std::string_view text, Rest rest);
  // Up to `limit` more records, short of one that may go on past the text. They last until the next call.
  std::span<const CsvRecord> Split(size_t limit);
  void SkipLine() { next_ = SkipLineEnd(FindLineEnd(next_)); }
  std::string_view unread() const { return {next_, end_}; }
  std::span<const CsvField> FieldsOf(const CsvRecord& record) const {
    return {fields_.data() + record.first_field, record.field_count};
  }
  bool saw_break_in_quotes() const { return saw_break_in_quotes_; }

 private:
  // Finds the next of three characters, looking at 64 bytes at a time.
  class Scanner {
   public:
    Scanner(char a, char b, char c) : wanted_{a, b, c} {}
    void Reset(const char* end);
    // The end if there is none.
    const char* Find(const char* from);

   private:
    char wanted_[3];
    const char* end_ = nullptr;
    const char* block_ = nullptr;
    uint64_t mask_ = 0;
  };

  // How a quoted field ends under one reading of its escapes.
  struct Closing {
    enum Kind : uint8_t { kClosed, kStrayQuote, kUnclosed };
    Kind kind;
    const char* quote = nullptr;
    bool has_break = false;
    bool has_escape = false;
  };

  bool ReadRecord();
  const char* ReadQuoted(const char* open, CsvRecord& record);
  Closing FindClosing(const char* from, char escape, bool doubled);
  void AddUnescaped(std::string_view text, char escape);
  const char* FindFieldEnd(const char* from);
  const char* SkipBlanks(const char* from) const;
  const char* SkipLineEnd(const char* at) const;
  bool IsLineEnd(char c) const { return dialect_.line_end ? c == dialect_.line_end : c == '\n' || c == '\r'; }
  bool IsSeparator(const char* at) const;
  const char* FindLineEnd(const char* from) const;

  const CsvDialect& dialect_;
  Scanner scanner_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  Rest rest_ = Rest::kNothing;
  std::vector<CsvRecord> records_;
  std::vector<CsvField> fields_;
  std::deque<std::string> unescaped_;
  bool saw_break_in_quotes_ = false;
};

}  // namespace hearth
