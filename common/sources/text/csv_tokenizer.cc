#include "common/sources/text/csv_tokenizer.h"

namespace hearth {

Status CsvTokenizer::Refill() {
  using enum CsvSplitter::Rest;
  HEARTH_RETURN_IF_ERROR(input_.Advance(input_.window().size() - splitter_.unread().size()));
  splitter_.Start(input_.window(), !input_.at_end() ? kNextWindow : input_.ends_file() ? kNothing : kOtherPiece);
  return OkStatus();
}

Status CsvTokenizer::SkipLines(int64_t count) {
  for (; count > 0 && !at_end(); --count) {
    if (splitter_.unread().empty()) HEARTH_RETURN_IF_ERROR(Refill());
    splitter_.SkipLine();
  }
  return OkStatus();
}

StatusOr<std::span<const CsvRecord>> CsvTokenizer::Next(size_t limit) {
  while (true) {
    const std::span<const CsvRecord> records = splitter_.Split(limit);
    if (!records.empty() || at_end()) return records;
    if (input_.at_end()) {
      return SqlError(kDataError,
                      "The quoted value on line {} runs past the end of a part of the file that is read "
                      "alone. If values hold line breaks, set the option `multiLine` to true.",
                      input_.LineNumberAt(splitter_.unread().data()));
    }
    HEARTH_RETURN_IF_ERROR(Refill());
  }
}

}  // namespace hearth
