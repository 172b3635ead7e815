#include "common/settings/spark_keys.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace hearth {
namespace {

constexpr bool kFixed = true;

constexpr SparkKey kSparkKeys[] = {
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
    {"spark.sql.mapKeyDedupPolicy", "EXCEPTION"},
    {"spark.sql.pyspark.inferNestedDictAsStruct.enabled", "false"},
    {"spark.sql.pyspark.jvmStacktrace.enabled", "false"},
    {"spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled", "false"},
    {"spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled", "false"},
    {"spark.sql.pyspark.plotting.max_rows", "1000"},
    {"spark.sql.repl.eagerEval.enabled", "false"},
    {"spark.sql.repl.eagerEval.maxNumRows", "20"},
    {"spark.sql.repl.eagerEval.truncate", "20"},
    {"spark.sql.variable.substitute", "true"},

    {"spark.sql.ansi.doubleQuotedIdentifiers", "false", kFixed},
    {"spark.sql.ansi.relationPrecedence", "false", kFixed},
    {"spark.sql.charAsVarchar", "false", kFixed},
    {"spark.sql.decimalOperations.allowPrecisionLoss", "true", kFixed},
    {"spark.sql.function.concatBinaryAsString", "false", kFixed},
    {"spark.sql.function.eltOutputAsString", "false", kFixed},
    {"spark.sql.legacy.castComplexTypesToString.enabled", "false", kFixed},
    {"spark.sql.legacy.consecutiveStringLiterals.enabled", "false", kFixed},
    {"spark.sql.legacy.exponentLiteralAsDecimal.enabled", "false", kFixed},
    {"spark.sql.legacy.interval.enabled", "false", kFixed},
    {"spark.sql.legacy.parser.havingWithoutGroupByAsWhere", "false", kFixed},
    {"spark.sql.legacy.setopsPrecedence.enabled", "false", kFixed},
    {"spark.sql.legacy.statisticalAggregate", "false", kFixed},
    {"spark.sql.parquet.binaryAsString", "false", kFixed},
    {"spark.sql.parser.escapedStringLiterals", "false", kFixed},
    {"spark.sql.parser.quotedRegexColumnNames", "false", kFixed},
    {"spark.sql.retainGroupColumns", "true", kFixed},
    {"spark.sql.sources.partitionColumnTypeInference.enabled", "true", kFixed},
    {"spark.sql.timestampType", "TIMESTAMP_LTZ", kFixed},
};

}  // namespace

std::span<const SparkKey> SparkKeys() { return kSparkKeys; }

Status CheckSparkKey(std::string_view key, std::string_view value) {
  for (const SparkKey& known : kSparkKeys) {
    if (known.fixed && known.key == key && !absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(value), known.value)) {
      return SqlError(kUnsupportedFeature, "Hearth supports \"{}\" only as {}, not as '{}'.", key, known.value, value);
    }
  }
  return OkStatus();
}

}  // namespace hearth
