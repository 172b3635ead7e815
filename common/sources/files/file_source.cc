
#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "common/settings/settings.h"
#include "common/sources/files/files.h"
#include "common/sources/files/memo.h"
#include "common/sources/files/packing.h"
#include "common/sources/files/partitions.h"
#include "common/sources/files/schemas.h"
#include "common/sources/strings.h"

namespace hearth {
namespace {

constexpr ErrorClass kCannotInfer{"UNABLE_TO_INFER_SCHEMA", "42KD9", ErrorKind::kAnalysis};
constexpr size_t kRememberedColumns = 50'000;
constexpr ColumnId kUnusedColumn = -1;

std::string DigestOf(std::string_view format, const FileLayout& layout) {
  PayloadWriter payload;
  AddLayout(layout, payload.AddText(format));
  return Digest(payload.Finish());
}

std::string VersionOf(const Listing& listing) {
  PayloadWriter payload;
  payload.AddInt(listing.files.empty() && listing.left_out_empty_files);
  for (const FileInfo& file : listing.files) payload.AddText(file.path).AddInt(file.size).AddInt(file.modified_nanos);
  return Digest(payload.Finish());
}

ColumnStatistics PartitionStatistics(std::span<const ScanPiece> files, size_t column, const Type& type) {
  std::set<Value> values;
  for (const ScanPiece& file : files) values.insert(file.partition_values[column]);
  ColumnStatistics statistics{.average_bytes = TypicalBytes(type)};
  if (values.erase(Value()) == 0) statistics.nulls = 0;
  if (values.empty()) return statistics;
  statistics.min = *values.begin();
  statistics.max = *values.rbegin();
  statistics.distinct = values.size();
  return statistics;
}

// What is fixed about a table of files.
struct FileTable {
  std::string format_name;
  const FileFormat* format = nullptr;
  std::vector<std::string> paths;
  FileLayout layout;
  Schema partition_columns;
  absl::TimeZone zone;
  std::string identity;
};

class FileSource : public Source {
 public:
  FileSource(FileTable table, Schema schema, Listing listing)
      : table_(std::move(table)), schema_(std::move(schema)), listing_(std::move(listing)) {}

  const Schema& schema() const override { return schema_; }
  std::string Identity() const override { return absl::StrCat(table_.identity, "/", schema_.size()); }
  std::string Describe() const override {
    return absl::StrCat(table_.format_name, " [", absl::StrJoin(table_.paths, ", "), "]");
  }
  std::vector<std::string> Locations() const override {
    std::vector<std::string> locations;
    for (const std::string& path : table_.paths) locations.emplace_back(FixedPartOf(path));
    return locations;
  }

  Statistics EstimateStatistics() const override {
    const std::lock_guard lock(mutex_);
    if (commits_seen_ != CommitCount()) {
      commits_seen_ = CommitCount();
      if (auto listing = Guarded([&] { return List(); }); listing.ok()) Refresh(*std::move(listing));
    }
    // A file that cannot be read fails the scan, unless it is pruned.
    if (!statistics_) statistics_ = Guarded([&] { return Estimate(); }).value_or(Statistics());
    return *statistics_;
  }

  StatusOr<PlannedScan> PlanScan(const ScanRequest& request, const SourceContext& context) const override {
    return Guarded([&] { return Plan(request, context); });
  }

  std::vector<std::string> partition_columns() const override {
    std::vector<std::string> names;
    for (const Field& column : table_.partition_columns) names.push_back(column.name);
    return names;
  }

  StatusOr<int64_t> StoredBytes() const override {
    HEARTH_ASSIGN_OR_RETURN(const Listing listing, Guarded([&] { return List(); }));
    int64_t bytes = 0;
    for (const FileInfo& file : listing.files) bytes += file.size;
    return bytes;
  }

  SourcePtr WithMetadataColumn() const override {
    if (FindField(schema_, MetadataField().name, table_.layout.case_sensitive)) return nullptr;
    Schema schema = schema_;
    schema.push_back(MetadataField());
    const std::lock_guard lock(mutex_);
    return std::make_shared<FileSource>(table_, std::move(schema), listing_);
  }

 private:
  StatusOr<Listing> List() const { return ListDataFiles(table_.paths, table_.layout.options, table_.zone); }

  // Needs the mutex.
  void Refresh(Listing listing) const {
    if (listing.files != listing_.files) statistics_.reset();
    listing_ = std::move(listing);
  }

  StatusOr<Statistics> Estimate() const {
    static auto& memo = *new Memo<Statistics>(kRememberedColumns, [](const auto& s) { return s.columns.size() + 1; });
    HEARTH_ASSIGN_OR_RETURN(const auto known, memo.Get(table_.identity + VersionOf(listing_), [&] {
      return table_.format->Estimate(listing_.files, table_.layout);
    }));
    Statistics statistics = *known;
    HEARTH_ASSIGN_OR_RETURN(const auto files, WithPartitionValues(listing_, table_.partition_columns, table_.zone));
    statistics.columns.resize(schema_.size());
    statistics.bytes = 0;
    for (size_t i = 0; i < schema_.size(); ++i) {
      ColumnStatistics& column = statistics.columns[i];
      if (const auto partition = PartitionIndex(i)) column = PartitionStatistics(files, *partition, schema_[i].type);
      *statistics.bytes += statistics.rows.value_or(0) * column.average_bytes.value_or(0);
    }
    return statistics;
  }

  StatusOr<PlannedScan> Plan(const ScanRequest& request, const SourceContext& context) const {
    HEARTH_ASSIGN_OR_RETURN(Listing listing, List());
    HEARTH_ASSIGN_OR_RETURN(auto files, WithPartitionValues(listing, table_.partition_columns, table_.zone));
    PlannedScan plan{.job = {.format = table_.format_name}, .version = VersionOf(listing)};
    plan.job.blocking = !std::ranges::all_of(table_.paths, IsLocalPath);
    FileScan scan{.layout = table_.layout};
    std::vector<ScanColumn> columns;
    std::map<int, int> indexes;
    std::vector<ColumnId> partition_ids(table_.partition_columns.size(), kUnusedColumn);
    for (size_t i = 0; i < request.fields.size(); ++i) {
      plan.job.schema.push_back(schema_[request.fields[i]]);
      columns.push_back(Locate(request.fields[i], scan.fields, indexes));
      if (columns[i].origin == ScanColumn::kPartition) partition_ids[columns[i].index] = request.output[i].id;
    }
    for (const ExprPtr& filter : request.filters) {
      if (PrunePartitions(filter, table_.partition_columns, partition_ids, context.eval, files) ||
          PushDown(*filter, request, scan)) {
        plan.pushed_filters.push_back(filter);
      }
    }
    plan.job.payload = PackScanJob(scan, columns);
    HEARTH_RETURN_IF_ERROR(PackFiles(std::move(files), *table_.format, table_.layout.options, context, plan.job));
    const std::lock_guard lock(mutex_);
    Refresh(std::move(listing));
    return plan;
  }

  std::optional<size_t> PartitionIndex(int field) const {
    return FindField(table_.partition_columns, schema_[field].name, /*case_sensitive=*/true);
  }

  // Adds the field to `file_fields` if the files hold it. `indexes` says where each field is in that.
  ScanColumn Locate(int field, std::vector<int>& file_fields, std::map<int, int>& indexes) const {
    if (const auto partition = PartitionIndex(field)) return {ScanColumn::kPartition, static_cast<int>(*partition)};
    if (field >= std::ssize(table_.layout.schema)) return {ScanColumn::kMetadata};
    const auto [entry, added] = indexes.try_emplace(field, file_fields.size());
    if (added) file_fields.push_back(field);
    return {ScanColumn::kFile, entry->second};
  }

  bool PushDown(const Expr& filter, const ScanRequest& request, FileScan& scan) const {
    std::optional<Condition> condition = ToCondition(filter, request.output);
    if (!condition || !table_.format->UsesConditions()) return false;
    condition->field = request.fields[condition->field];
    if (condition->field >= std::ssize(table_.layout.schema) || PartitionIndex(condition->field)) return false;
    scan.conditions.push_back(*std::move(condition));
    return true;
  }

  const FileTable table_;
  const Schema schema_;
  mutable std::mutex mutex_;
  mutable Listing listing_;  // The latest that was seen, which the statistics describe.
  mutable std::optional<Statistics> statistics_;
  mutable int64_t commits_seen_ = CommitCount();
};

Schema WithoutColumns(Schema schema, const Schema& unwanted, bool case_sensitive) {
  std::erase_if(schema,
                [&](const Field& field) { return FindField(unwanted, field.name, case_sensitive).has_value(); });
  return schema;
}

// Partition columns come last, but one that the files also hold takes the place of theirs.
Schema TableSchema(const FileTable& table) {
  Schema schema = table.layout.schema;
  for (const Field& column : table.partition_columns) {
    const std::optional<size_t> held = FindField(schema, column.name, table.layout.case_sensitive);
    (held ? schema[*held] : schema.emplace_back()) = column;
  }
  return schema;
}

// Clients send a whole plan with each request, so the same files are inspected again and again.
StatusOr<FileLayout> Inspect(const FileTable& table, const Listing& listing, const EvalContext& context) {
  static auto& memo = *new Memo<FileLayout>(kRememberedColumns, [](const auto& l) { return l.schema.size() + 10; });
  const auto inspect = [&]() -> StatusOr<FileLayout> {
    FileLayout layout = table.layout;
    HEARTH_RETURN_IF_ERROR(table.format->Inspect(listing.files, context, layout));
    const bool empty_is_valid = table.format == &CsvFormat() || table.format == &JsonFormat();
    if (layout.inferred && layout.schema.empty() && listing.files.empty() &&
        !(empty_is_valid && listing.left_out_empty_files)) {
      return SqlError(kCannotInfer,
                      "There is no {} data in {} to infer a schema from. Give a schema, or set `recursiveFileLookup` "
                      "if the files are in subfolders.",
                      table.format_name, absl::StrJoin(table.paths, ", "));
    }
    HEARTH_RETURN_IF_ERROR(CheckDistinctNames(layout.schema, layout.case_sensitive));
    return layout;
  };
  HEARTH_ASSIGN_OR_RETURN(const auto layout,
                          memo.Get(DigestOf(table.format_name, table.layout) + VersionOf(listing), inspect));
  return *layout;
}

}  // namespace

StatusOr<SourcePtr> OpenFileSource(const SourceSpec& spec, const SourceContext& context) {
  const bool case_sensitive = context.settings.case_sensitive;
  FileTable table{.format_name = spec.format,
                  .layout = {.inferred = !spec.schema, .case_sensitive = case_sensitive},
                  .zone = context.eval.time_zone};
  HEARTH_ASSIGN_OR_RETURN(table.format, FileFormatNamed(spec.format));
  HEARTH_ASSIGN_OR_RETURN(table.paths, GatherPaths(spec));
  HEARTH_ASSIGN_OR_RETURN(table.layout.options, GatherFileOptions(spec, context.settings));
  HEARTH_ASSIGN_OR_RETURN(Listing listing, ListDataFiles(table.paths, table.layout.options, table.zone));
  HEARTH_ASSIGN_OR_RETURN(table.partition_columns, PartitionSchema(spec, listing, context));
  if (spec.schema)
    table.layout.schema = WithoutColumns(AsNullable(*spec.schema), table.partition_columns, case_sensitive);
  HEARTH_ASSIGN_OR_RETURN(table.layout, Inspect(table, listing, context.eval));
  Schema schema = TableSchema(table);
  table.identity = Digest(PayloadWriter()
                              .AddText(DigestOf(spec.format, table.layout))
                              .AddTexts(table.paths)
                              .AddSchema(table.partition_columns)
                              .Finish());
  return std::make_shared<FileSource>(std::move(table), std::move(schema), std::move(listing));
}

}  // namespace hearth
