#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/functions/text/dates.h"

namespace hearth {

inline constexpr ErrorClass kInvalidPattern{"INVALID_DATETIME_PATTERN.WITH_SUGGESTION", "22007", ErrorKind::kRuntime};
inline constexpr ErrorClass kRetiredPattern{"INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION", "42K0B",
                                            ErrorKind::kRuntime};

// One of Spark's datetime patterns, such as "yyyy-MM-dd'T'HH:mm:ss[.SSS][XXX]". Immutable, so threads may share it.
class DatePattern {
 public:
  // Under spark.sql.legacy.timeParserPolicy=LEGACY, functions follow Java's SimpleDateFormat. So do files, except that
  // their 'S' stays a fraction of a second.
  enum class Rules : uint8_t { kCurrent, kSimple, kSimpleWithFractions };

  // Fails on a letter that Spark does not know, or that it cannot parse if `for_parsing` is set.
  static StatusOr<DatePattern> Compile(std::string_view pattern, bool for_parsing, Rules rules = Rules::kCurrent);

  // The whole text must match. Fields that the pattern lacks are those of 1970-01-01 00:00.
  std::optional<ParsedTimestamp> Parse(std::string_view text) const;
  std::optional<int32_t> ParseDate(std::string_view text) const;
  // `zone` is for text that names none.
  std::optional<int64_t> ParseTimestamp(std::string_view text, const absl::TimeZone& zone) const;

  // Appends an instant as clocks in `zone` show it. For a TIMESTAMP_NTZ, or days * kMicrosPerDay, pass UTC.
  void Print(int64_t micros, const absl::TimeZone& zone, std::string& out) const;

  // A run of one pattern letter, a bracket, or, with no letter, literal text.
  struct Piece {
    char letter = 0;
    int count = 0;
    int reserved_digits = 0;  // What the fixed-width numbers right after this one need.
    std::string text;
    bool simple = false;  // It follows SimpleDateFormat.
  };

 private:
  std::vector<Piece> pieces_;
  bool simple_ = false;
};

}  // namespace hearth
