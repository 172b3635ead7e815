#include "common/sources/parquet/writer_calendar.h"

#include "arrow/util/key_value_metadata.h"
#include "common/sources/files/options.h"
#include "common/sources/parquet/spark_schema.h"

namespace hearth {
namespace {

// Spark changed the calendar of INT96 timestamps later than that of other values.
struct Rule {
  std::string_view option;
  std::string_view legacy_key;
  std::string_view first_proleptic_version;
};
constexpr Rule kDateTimeRule{"datetimeRebaseMode", "org.apache.spark.legacyDateTime", "3.0.0"};
constexpr Rule kInt96Rule{"int96RebaseMode", "org.apache.spark.legacyINT96", "3.1.0"};

std::optional<std::string> Note(const parquet::FileMetaData& file, std::string_view key) {
  const auto& notes = file.key_value_metadata();
  const int index = notes ? notes->FindKey(key) : -1;
  return index < 0 ? std::nullopt : std::optional(notes->value(index));
}

bool IsFromOldSparkOrHive(const parquet::FileMetaData& file) {
  if (!file.created_by().starts_with("parquet-mr")) return false;
  return Note(file, kSparkSchemaKey) ||
         (file.schema()->name() == "hive_schema" && Note(file, "writer.date.proleptic") != "true");
}

Calendar CalendarBy(const Rule& rule, const parquet::FileMetaData& file, OptionReader& options) {
  // In the order of Calendar.
  constexpr std::string_view kModes[] = {"CORRECTED", "LEGACY", "EXCEPTION"};
  const auto chosen = static_cast<Calendar>(options.Choice(rule.option, kModes));
  if (const std::optional<std::string> version = Note(file, "org.apache.spark.version")) {
    const bool hybrid = *version < rule.first_proleptic_version || Note(file, rule.legacy_key);
    return hybrid ? Calendar::kHybrid : Calendar::kProleptic;
  }
  return !options.Find(rule.option) && IsFromOldSparkOrHive(file) ? Calendar::kUnknown : chosen;
}

}  // namespace

StatusOr<FileCalendar> CalendarOf(const parquet::FileMetaData& file, const ParquetFooter::Column& column,
                                  const Options& options, const absl::TimeZone& session_zone) {
  const bool has_int96 = std::ranges::any_of(
      column.leaves, [&](int leaf) { return file.schema()->Column(leaf)->physical_type() == parquet::Type::INT96; });
  constexpr std::string_view kUtcNames[] = {"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"};
  const std::string zone = Note(file, "org.apache.spark.timeZone").value_or(session_zone.name());
  OptionReader reader(options);
  const FileCalendar calendar{CalendarBy(kDateTimeRule, file, reader),
                              CalendarBy(has_int96 ? kInt96Rule : kDateTimeRule, file, reader),
                              std::ranges::contains(kUtcNames, zone)};
  HEARTH_RETURN_IF_ERROR(reader.status());
  return calendar;
}

}  // namespace hearth
