#pragma once

#include <array>

#include "common/functions/formats/csv_splitter.h"
#include "common/functions/formats/fields.h"
#include "common/functions/text/numbers.h"

namespace hearth {

// Writes rows as CSV, without line endings. Used by one thread at a time.
class CsvPrinter {
 public:
  // A file must read back as it was written. to_csv() trims text and cuts timestamps, as Spark does.
  enum class Target : uint8_t { kFile, kString };

  CsvPrinter(Schema schema, OptionReader& options, const EvalContext& context, Target target);

  std::string Header() const;
  void Append(const Columns& fields, size_t row, std::string& out);

 private:
  // Valid until the next call.
  std::string_view TextOf(const Column& column, size_t row, const Type& type);
  void AppendValue(const Column& column, size_t row, const Type& type, std::string& out) const;
  void AppendPart(const Column& column, size_t row, const Type& type, std::string_view before, std::string& out) const;
  bool NeedsQuotes(std::string_view text, bool is_first) const;
  void AppendField(std::string_view text, bool is_first, std::string& out) const;

  Schema schema_;
  CsvDialect dialect_;
  FieldSpelling spelling_;
  bool quote_all_;
  bool quotes_blanks_;
  std::string null_text_;
  std::string empty_text_;
  std::array<bool, 256> special_{};
  char number_[kMaxNumberText];
  std::string scratch_;
};

}  // namespace hearth
