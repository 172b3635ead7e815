#pragma once

#include "common/functions/formats/csv_splitter.h"
#include "common/sources/text/text_io.h"

namespace hearth {

// Splits a piece of a file into records and fields, window by window.
class CsvTokenizer {
 public:
  // Both must outlive it.
  CsvTokenizer(TextInput& input, const CsvDialect& dialect) : input_(input), splitter_(dialect) {}

  Status SkipLines(int64_t count);
  // Up to `limit` more records, and none only at the end. They and their fields last until the next call.
  StatusOr<std::span<const CsvRecord>> Next(size_t limit);
  std::span<const CsvField> FieldsOf(const CsvRecord& record) const { return splitter_.FieldsOf(record); }
  bool saw_break_in_quotes() const { return splitter_.saw_break_in_quotes(); }

 private:
  Status Refill();
  bool at_end() const { return input_.at_end() && splitter_.unread().empty(); }

  TextInput& input_;
  CsvSplitter splitter_;
};

}  // namespace hearth
