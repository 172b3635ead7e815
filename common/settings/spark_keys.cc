#include "common/settings/spark_keys.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/expr/switches.h"
#include "common/settings/settings.h"

namespace hearth {
namespace {

constexpr std::string_view kPrefix = "spark.sql.";

// These take any value.
constexpr std::pair<std::string_view, std::string_view> kDefaults[] = {
    // PySpark asks for these. The first two make it send plans uncompressed.
    {"spark.connect.session.planCompression.threshold", "-1"},
    {"spark.connect.session.planCompression.defaultAlgorithm", "NONE"},
    {"spark.sql.session.localRelationCacheThreshold", "1048576"},
    {"spark.sql.session.localRelationChunkSizeRows", "10000"},
    {"spark.sql.session.localRelationChunkSizeBytes", "16777216"},
    {"spark.sql.session.localRelationBatchOfChunksSizeBytes", "1073741824"},
    {"spark.sql.connect.serverStacktrace.enabled", "true"},
    {"spark.sql.execution.arrow.pyspark.enabled", "true"},
    {"spark.sql.execution.arrow.pyspark.selfDestruct.enabled", "false"},
    {"spark.sql.execution.arrow.useLargeVarTypes", "false"},
    {"spark.sql.execution.pandas.convertToArrowArraySafely", "true"},
    {"spark.sql.execution.pandas.inferPandasDictAsMap", "false"},
    {"spark.sql.execution.pandas.structHandlingMode", "legacy"},
    {"spark.sql.execution.pyspark.binaryAsBytes", "true"},
    {"spark.sql.execution.pythonUDF.arrow.enabled", "false"},
    {"spark.sql.execution.pythonUDTF.arrow.enabled", "false"},
    {"spark.sql.pyspark.inferNestedDictAsStruct.enabled", "false"},
    {"spark.sql.pyspark.jvmStacktrace.enabled", "false"},
    {"spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled", "false"},
    {"spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled", "false"},
    {"spark.sql.pyspark.plotting.max_rows", "1000"},
    {"spark.sql.repl.eagerEval.enabled", "false"},
    {"spark.sql.repl.eagerEval.maxNumRows", "20"},
    {"spark.sql.repl.eagerEval.truncate", "20"},
    {"spark.sql.variable.substitute", "true"},
};

// A key, without kPrefix, that takes only some values.
struct Choice {
  std::string_view key;
  std::string_view values;      // With spaces between them, and the default first.
  std::optional<Switch> turns;  // What the last value turns on.
  std::string_view meaning;     // Of that value.
};

constexpr Choice kChoices[] = {
    {"ansi.doubleQuotedIdentifiers", "false true", Switch::kDoubleQuotedIdentifiers,
     "In ANSI mode, double quotes enclose names."},
    {"ansi.relationPrecedence", "false true", Switch::kJoinsBeforeCommas,
     "In ANSI mode, JOIN binds more tightly than a comma."},
    {"decimalOperations.allowPrecisionLoss", "true false", Switch::kExactDecimals,
     "Past 38 digits, decimal arithmetic keeps its scale and may overflow."},
    {"function.concatBinaryAsString", "false true", Switch::kConcatGivesString, "`concat` of BINARY gives a STRING."},
    {"function.eltOutputAsString", "false true", Switch::kEltGivesString, "`elt` of BINARY gives a STRING."},
    {"lateralColumnAlias.enableImplicitResolution", "true false", Switch::kNoLateralAliases,
     "A column of a SELECT cannot name an earlier one."},
    {"legacy.charVarcharAsString", "false true", Switch::kCharsAreStrings,
     "CHAR and VARCHAR mean STRING: nothing is padded or too long."},
    {"legacy.exponentLiteralAsDecimal.enabled", "false true", Switch::kExponentsAreDecimal, "`1E2` is a DECIMAL."},
    {"legacy.parser.havingWithoutGroupByAsWhere", "false true", Switch::kHavingIsWhere,
     "HAVING without GROUP BY filters the rows of its SELECT."},
    {"legacy.setopsPrecedence.enabled", "false true", Switch::kSetOperationsInOrder,
     "INTERSECT binds no more tightly than UNION."},
    {"legacy.sizeOfNull", "true false", Switch::kSizeOfNullIsNull, "`size(NULL)` is NULL without ANSI mode too."},
    {"legacy.timeParserPolicy", "CORRECTED LEGACY", Switch::kSimpleDateFormat,
     "Date patterns are Java's SimpleDateFormat: fields have any width, and text after the last is ignored."},
    {"mapKeyDedupPolicy", "EXCEPTION LAST_WIN", Switch::kLastMapKeyWins, "A repeated map key keeps its last value."},
    {"parser.escapedStringLiterals", "false true", Switch::kRawStringLiterals, "Strings keep their backslashes."},
    {"parser.quotedRegexColumnNames", "false true", Switch::kRegexColumnNames,
     "In a SELECT list, a name in backticks is a regular expression for columns."},
    {"sources.partitionColumnTypeInference.enabled", "true false", Switch::kTextPartitions,
     "Partition columns found in folder names are strings."},
    {"storeAssignmentPolicy", "ANSI LEGACY", Switch::kLenientStores,
     "INSERT converts values as CAST does without ANSI mode."},

    {"ansi.enforceReservedKeywords", "false"},
    {"binaryOutputStyle", "HEX_DISCRETE UTF-8"},
    {"charAsVarchar", "false"},
    {"chunkBase64String.enabled", "true"},
    {"crossJoin.enabled", "true"},
    {"defaultCatalog", "spark_catalog"},
    {"files.ignoreCorruptFiles", "false"},
    {"icu.caseMappings.enabled", "true"},
    {"json.enablePartialResults", "true"},
    {"legacy.ctePrecedencePolicy", "CORRECTED"},
    {"legacy.followThreeValuedLogicInArrayExists", "true"},
    {"legacy.histogramNumericPropagateInputType", "true"},
    {"legacy.literal.pickMinimumPrecision", "true"},
    {"parquet.binaryAsString", "false"},
    {"parquet.fieldId.read.enabled", "false"},
    {"parquet.inferTimestampNTZ.enabled", "true"},
    {"parquet.int96AsTimestamp", "true"},
    {"parquet.int96TimestampConversion", "false"},
    {"parquet.outputTimestampType", "INT96 TIMESTAMP_MICROS"},
    {"preserveCharVarcharTypeInfo", "false"},
    {"readSideCharPadding", "true"},
    {"retainGroupColumns", "true"},
    {"stableDerivedColumnAlias.enabled", "true"},
    {"timestampType", "TIMESTAMP_LTZ"},
};

// Legacy keys that change no answer here. They permit what is otherwise an error, or concern what Hearth lacks or
// does either way. Any other legacy key is false by default, and stays so.
constexpr std::string_view kHarmlessLegacyKeys[] = {"allowAutoGeneratedAliasForView",
                                                    "allowCreatingManagedTableUsingNonemptyLocation",
                                                    "allowEmptySchemaWrite",
                                                    "allowHashOnMapType",
                                                    "allowNonEmptyLocationInCTAS",
                                                    "allowParameterlessCount",
                                                    "allowStarWithSingleTableIdentifierInCount",
                                                    "allowTempViewCreationWithMultipleNameparts",
                                                    "allowUntypedScalaUDF",
                                                    "avro.datetimeRebaseModeInRead",
                                                    "avro.datetimeRebaseModeInWrite",
                                                    "bangEqualsNot",
                                                    "createHiveTableByDefault",
                                                    "execution.pandas.groupedMap.assignColumnsByName",
                                                    "parquet.datetimeRebaseModeInRead",
                                                    "parquet.datetimeRebaseModeInWrite",
                                                    "parquet.int96RebaseModeInRead",
                                                    "parquet.int96RebaseModeInWrite",
                                                    "setCommandRejectsSparkCoreConfs",
                                                    "useCurrentConfigsForView",
                                                    "useV1Command"};

std::vector<std::string_view> ValuesOf(const Choice& choice) { return absl::StrSplit(choice.values, ' '); }

bool IsSpelt(std::string_view typed, std::string_view value) {
  return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(typed), value);
}

std::optional<Choice> FindChoice(std::string_view key) {
  if (!absl::ConsumePrefix(&key, kPrefix)) return std::nullopt;
  if (const auto* found = std::ranges::find(kChoices, key, &Choice::key); found != std::end(kChoices)) return *found;
  if (!absl::ConsumePrefix(&key, "legacy.") || std::ranges::contains(kHarmlessLegacyKeys, key)) return std::nullopt;
  return Choice{.values = "false"};
}

std::string Alternatives(const Choice& choice) { return absl::StrReplaceAll(choice.values, {{" ", " or "}}); }

}  // namespace

std::optional<std::string_view> DefaultOfSparkKey(std::string_view key) {
  for (const auto& [known, value] : kDefaults) {
    if (known == key) return value;
  }
  return FindChoice(key).transform([](const Choice& choice) { return ValuesOf(choice)[0]; });
}

Status CheckSparkKey(std::string_view key, std::string_view value) {
  const std::optional<Choice> choice = FindChoice(key);
  if (!choice || std::ranges::any_of(ValuesOf(*choice), [&](std::string_view one) { return IsSpelt(value, one); })) {
    return OkStatus();
  }
  return SqlError(kUnsupportedFeature, "Hearth supports \"{}\" only as {}, not as '{}'.", key, Alternatives(*choice),
                  value);
}

uint64_t SwitchesOf(const Settings& settings) {
  uint64_t switches = 0;
  for (const auto& [key, value] : settings.others) {
    const std::optional<Choice> choice = FindChoice(key);
    if (!choice || !choice->turns || !IsSpelt(value, ValuesOf(*choice).back())) continue;
    if (settings.ansi || !choice->key.starts_with("ansi.")) switches |= uint64_t{1} << static_cast<int>(*choice->turns);
  }
  return switches;
}

Type PrintedType(const Type& type, const Settings& settings) {
  const auto style = settings.others.find("spark.sql.binaryOutputStyle");
  if (style == settings.others.end() || !IsSpelt(style->second, "UTF-8")) return type;
  if (!type.IsNested()) return type.Is(TypeId::kBinary) ? TypeId::kString : type;
  Schema fields = type.fields();
  for (Field& field : fields) field.type = PrintedType(field.type, settings);
  if (type.Is(TypeId::kArray)) return Type::Array(fields[0].type);
  return type.Is(TypeId::kMap) ? Type::Map(fields[0].type, fields[1].type) : Type::Struct(std::move(fields));
}

std::string SparkKeysAsMarkdown() {
  std::string switches;
  std::string fixed;
  for (const Choice& choice : kChoices) {
    if (choice.turns) {
      absl::StrAppend(&switches, "| `", choice.key, "` | ", ValuesOf(choice).back(), " | ", choice.meaning, " |\n");
    } else {
      absl::StrAppend(&fixed, "| `", choice.key, "` | ", Alternatives(choice), " |\n");
    }
  }
  return absl::StrCat(
      "These make SQL differ from its default, as they do in Spark:\n\n| `spark.sql.` | Set to | Means "
      "|\n|---|---|---|\n",
      switches,
      "\nOther values of these would change answers in ways that Hearth does not follow, and are refused:\n\n"
      "| `spark.sql.` | Must be |\n|---|---|\n",
      fixed, "| any other `legacy.` key that changes answers | false |\n");
}

}  // namespace hearth
