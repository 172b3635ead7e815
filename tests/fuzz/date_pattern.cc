// A datetime pattern on the first line, and then text for it and for the parsers of casts.

#include "common/functions/text/date_pattern.h"

#include "common/functions/text/intervals.h"
#include "tests/fuzz/fuzz.h"

namespace hearth {
namespace {

void FuzzCasts(std::string_view text) {
  char printed[kMaxDateText];
  if (const auto days = ParseDate(text)) CHECK(ParseDate({printed, PrintDate(*days, printed)}) == days);
  if (const auto micros = ParseTimestampNtz(text)) {
    CHECK(ParseTimestampNtz({printed, PrintTimestamp(*micros, printed)}) == micros);
  }
  ParseInterval(text, TypeId::kYearMonthInterval);
  ParseInterval(text, TypeId::kDayTimeInterval);
  ParseIntervalWithUnits(text);
}

}  // namespace

void Fuzz(std::string_view input) {
  static const absl::TimeZone zone = *ParseTimeZone("America/Sao_Paulo");
  const std::string_view pattern = TakeLine(input);
  FuzzCasts(input);
  const StatusOr<DatePattern> printer = DatePattern::Compile(pattern, /*for_parsing=*/false);
  const StatusOr<DatePattern> parser = DatePattern::Compile(pattern, /*for_parsing=*/true);
  CheckNotInternal(printer.status());
  CheckNotInternal(parser.status());
  if (!printer.ok()) return;
  const int64_t parsed = parser.ok() ? parser->ParseTimestamp(input, zone).value_or(0) : 0;
  for (const int64_t micros : {parsed, INT64_MIN, INT64_MAX}) {
    std::string text;
    printer->Print(micros, zone, text);
    if (parser.ok()) parser->ParseDate(text);
  }
}

}  // namespace hearth
