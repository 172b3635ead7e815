#pragma once

#include <deque>

#include "common/sources/files/options.h"
#include "common/sources/text/text_io.h"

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

struct CsvRecord {
  std::string_view text;
  uint32_t first_field;
  uint32_t field_count;
  bool unclosed_quote;
};

// Splits a piece of a file into records and fields. Comments and blank lines yield none.
class CsvTokenizer {
 public:
  // Both must outlive it.
  CsvTokenizer(TextInput& input, const CsvDialect& dialect);

  Status SkipLines(int64_t count);
  // Up to `limit` more records, and none only at the end. They and their fields last until the next call.
  StatusOr<std::span<const CsvRecord>> Next(size_t limit);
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

  Status Refill();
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

  TextInput& input_;
  const CsvDialect& dialect_;
  Scanner scanner_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  std::vector<CsvRecord> records_;
  std::vector<CsvField> fields_;
  std::deque<std::string> unescaped_;
  bool saw_break_in_quotes_ = false;
};

}  // namespace hearth
