#include "common/sources/files/options.h"

#include "absl/strings/match.h"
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
    "allowNonNumericNumbers ignoreNullFields wholetext rowTag rootTag attributePrefix valueTag excludeAttribute "
    "ignoreNamespace ignoreSurroundingSpaces arrayElementName indent "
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

}  // namespace hearth
