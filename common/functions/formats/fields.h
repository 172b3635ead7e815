#pragma once

#include "common/column/builder.h"
#include "common/expr/function.h"
#include "common/functions/formats/option_reader.h"
#include "common/functions/text/date_pattern.h"

namespace hearth {

// Single values as CSV, JSON, XML and folder names spell them.

struct FieldSpelling {
  absl::TimeZone zone;
  std::optional<DatePattern> date;
  std::optional<DatePattern> timestamp;
  std::optional<DatePattern> timestamp_ntz;
  std::string nan = "NaN";
  std::string positive_infinity = "Inf";
  std::string negative_infinity = "-Inf";
  bool infers_dates = true;
  bool infers_padded_numbers = false;  // Otherwise 007 is taken for a code.
  bool prints_micros = true;           // Otherwise a timestamp with no pattern is cut after its milliseconds.
  bool prints_exponents = false;       // In tiny decimals.

  // As to_json() and its kin print, to the letter.
  void PrintAsSpark() {
    prints_micros = false;
    prints_exponents = true;
  }
  static FieldSpelling From(OptionReader& options, const EvalContext& context, bool for_parsing);
};

// Reads values of a type that is not nested.
class FieldParser {
 public:
  // `spelling` must outlive it.
  FieldParser(Type type, const FieldSpelling& spelling)
      : type_(std::move(type)),
        range_(type_.storage() == Storage::kInteger ? type_.range() : Range()),
        spelling_(&spelling) {}

  // Appends nothing, and returns false, if the text is no such value.
  bool Append(std::string_view text, ColumnBuilder& out) const {
    if (type_.Is(TypeId::kString) || type_.Is(TypeId::kBinary)) {
      out.AppendText(text);
      return true;
    }
    return AppendParsed(text, out);
  }

 private:
  bool AppendParsed(std::string_view text, ColumnBuilder& out) const;
  std::optional<Int128> ParseUnusual(std::string_view text) const;

  Type type_;
  Range range_;
  const FieldSpelling* spelling_;
};

// Finds the narrowest type that holds some texts without damage.
class TypeGuess {
 public:
  void Observe(std::string_view text, const FieldSpelling& spelling);
  void Merge(const TypeGuess& other);
  // STRING if nothing was observed.
  Type type() const;

 private:
  TypeId id_ = TypeId::kVoid;
  size_t digits_ = 0;  // Of the longest whole number.
};

// Appends a date or a timestamp and returns true, or returns false for any other type.
bool AppendDateTime(const Column& column, size_t row, const Type& type, const FieldSpelling& spelling,
                    std::string& out);

}  // namespace hearth
