#include "common/sources/files/options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/nearest.h"

namespace hearth {
namespace {

constexpr std::string_view kKnownNames =
    "path basePath recursiveFileLookup pathGlobFilter modifiedBefore modifiedAfter ignoreMissingFiles timeZone "
    "compression codec partitionOverwriteMode maxRecordsPerFile mergeSchema datetimeRebaseMode int96RebaseMode "
    "mode columnNameOfCorruptRecord encoding charset lineSep multiLine dateFormat timestampFormat timestampNTZFormat "
    "sep delimiter quote escape comment header inferSchema enforceSchema preferDate skipRows nullValue emptyValue "
    "nanValue positiveInf negativeInf ignoreLeadingWhiteSpace ignoreTrailingWhiteSpace quoteAll escapeQuotes "
    "extension primitivesAsString prefersDecimal inferTimestamp allowComments allowUnquotedFieldNames "
    "allowSingleQuotes allowNumericLeadingZeros allowBackslashEscapingAnyCharacter allowUnquotedControlChars "
    "allowNonNumericNumbers ignoreNullFields wholetext "
    // These bound Spark's own effort, and mean nothing here.
    "samplingRatio maxColumns maxCharsPerColumn maxMalformedLogPerPartition inputBufferSize overwriteSchema";

// Spark's options that are accepted only with the value that describes what Hearth does anyway.
constexpr std::pair<std::string_view, std::string_view> kFixedOptions[] = {
    {"ignoreCorruptFiles", "false"}, {"locale", "en-US"}, {"unescapedQuoteHandling", "STOP_AT_DELIMITER"},
    {"dropFieldIfAllNull", "false"}, {"pretty", "false"},
};

Status CheckName(std::string_view name, std::string_view value) {
  static const auto& known = *new std::vector<std::string>(absl::StrSplit(kKnownNames, ' '));
  const auto named = [&](std::string_view other) { return absl::EqualsIgnoreCase(name, other); };
  if (std::ranges::any_of(known, named) || name.starts_with("fs.")) return OkStatus();
  for (const auto& [fixed, only_value] : kFixedOptions) {
    if (!named(fixed)) continue;
    if (absl::EqualsIgnoreCase(value, only_value)) return OkStatus();
    return SqlError(kUnsupportedFeature, "The option `{}` is supported only with the value {}.", fixed, only_value);
  }
  return SqlError(kUnsupportedFeature, "Files have no option `{}`. The nearest names are: {}.", name,
                  absl::StrJoin(NearestNames(name, known, 3), ", "));
}

}  // namespace

Status CheckFileOptionNames(const Options& options) {
  for (const auto& [name, value] : options) HEARTH_RETURN_IF_ERROR(CheckName(name, value));
  return OkStatus();
}

std::optional<std::string> OptionReader::Find(std::string_view name) const {
  const auto found = options_.find(absl::AsciiStrToLower(name));
  return found == options_.end() ? std::nullopt : std::optional(found->second);
}

std::string OptionReader::Text(std::string_view name, std::string_view otherwise) const {
  return Find(name).value_or(std::string(otherwise));
}

bool OptionReader::Flag(std::string_view name, bool otherwise) {
  static constexpr std::string_view kFlags[] = {"false", "true"};
  return Find(name) ? Choice(name, kFlags) : otherwise;
}

int64_t OptionReader::Count(std::string_view name, int64_t otherwise) {
  const std::optional<std::string> text = Find(name);
  int64_t count = 0;
  if (text && absl::SimpleAtoi(*text, &count) && count >= 0) return count;
  if (text) Refuse(name, "a whole number that is not negative");
  return otherwise;
}

char OptionReader::Character(std::string_view name, char otherwise) {
  const std::optional<std::string> text = Find(name);
  if (text && text->size() <= 1) return (*text)[0];
  if (text) Refuse(name, "one ASCII character");
  return otherwise;
}

size_t OptionReader::Choice(std::string_view name, std::span<const std::string_view> choices) {
  const std::string text = Text(name, choices[0]);
  for (size_t i = 0; i < choices.size(); ++i) {
    if (absl::EqualsIgnoreCase(text, choices[i])) return i;
  }
  Refuse(name, absl::StrCat("one of ", absl::StrJoin(choices, ", ")));
  return 0;
}

void OptionReader::Refuse(std::string_view name, std::string_view requirement) {
  status_.Update(SqlError(kInvalidFileOption, "The option `{}` must be {}, not '{}'.", name, requirement, Text(name)));
}

}  // namespace hearth
