#include "common/sources/parquet/footer.h"

#include <cmath>

#include "arrow/type.h"
#include "arrow/util/key_value_metadata.h"
#include "common/arrow/convert.h"
#include "common/arrow/library.h"
#include "common/sources/files/memo.h"
#include "common/sources/files/nesting.h"
#include "common/sources/files/old_calendar.h"
#include "common/sources/files/schemas.h"
#include "common/sources/files/stored_field.h"
#include "common/sources/parquet/chunk_decoder.h"
#include "common/sources/parquet/lax_maps.h"
#include "common/sources/parquet/spark_schema.h"
#include "parquet/arrow/schema.h"
#include "parquet/column_page.h"
#include "parquet/column_reader.h"
#include "parquet/statistics.h"

namespace hearth {
namespace {

using Physical = parquet::Type;

constexpr ErrorClass kIllegalType{"PARQUET_TYPE_ILLEGAL", "42846", ErrorKind::kAnalysis};
constexpr size_t kRememberedBytes = 64 << 20;
constexpr int64_t kStreamingBytes = 1 << 20;
constexpr size_t kMaxSampledFiles = 64;

size_t FooterBytes(const ParquetFooter& footer) {
  constexpr size_t kBytesPerChunk = 800;
  return kBytesPerChunk * (footer.metadata->num_columns() + 1) * (footer.metadata->num_row_groups() + 1);
}

bool IsDirect(const parquet::ColumnDescriptor& leaf, const Type& type) {
  if (leaf.max_repetition_level() > 0 || type.IsNested() || type.Is(TypeId::kVoid)) return false;
  const parquet::LogicalType& logical = *leaf.logical_type();
  if (logical.is_int()) return static_cast<const parquet::IntLogicalType&>(logical).is_signed();
  if (logical.is_timestamp()) {
    return static_cast<const parquet::TimestampLogicalType&>(logical).time_unit() ==
           parquet::LogicalType::TimeUnit::MICROS;
  }
  switch (leaf.physical_type()) {
    case Physical::BOOLEAN:
      return false;
    case Physical::BYTE_ARRAY:
      return !logical.is_decimal();
    case Physical::FIXED_LEN_BYTE_ARRAY:
      return logical.is_decimal() && leaf.type_length() <= sizeof(Int128);
    default:
      return true;
  }
}

// Spark's type for each leaf, where Arrow would choose another.
std::vector<std::optional<Type>> LeafCorrections(const parquet::FileMetaData& metadata) {
  std::vector<std::optional<Type>> types;
  if (const auto& keys = metadata.key_value_metadata()) {
    types = TypesOnlySparkNotes(keys->Get(kSparkSchemaKey).ValueOr(""));
  }
  if (types.size() != metadata.num_columns()) types.assign(metadata.num_columns(), std::nullopt);
  for (int i = 0; i < metadata.num_columns(); ++i) {
    const parquet::ColumnDescriptor& leaf = *metadata.schema()->Column(i);
    if (leaf.physical_type() == Physical::INT96) types[i] = TypeId::kTimestamp;
    if (leaf.logical_type()->is_enum()) types[i] = TypeId::kString;
    if (leaf.logical_type()->is_null() && leaf.physical_type() == Physical::INT32 && !types[i]) types[i] = TypeId::kInt;
  }
  return types;
}

void CollectLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) CollectLeaves(child, leaves);
}

Status CheckDepth(const parquet::schema::Node& node, int depth) {
  if (!node.is_group()) return OkStatus();
  HEARTH_RETURN_IF_ERROR(CheckNesting(depth));
  const auto& group = static_cast<const parquet::schema::GroupNode&>(node);
  for (int i = 0; i < group.field_count(); ++i) HEARTH_RETURN_IF_ERROR(CheckDepth(*group.field(i), depth + 1));
  return OkStatus();
}

StatusOr<ParquetFooter> ParseFooter(const FileInfo& file, const FileStore& store) {
  HEARTH_ASSIGN_OR_RETURN(const InputFile input, store.Open(file));
  ParquetFooter footer;
  const auto read = [&] {
    auto metadata = parquet::ReadMetaData(input);
    HEARTH_RETURN_IF_ERROR(CheckDepth(*metadata->schema()->schema_root(), 0));
    footer.metadata = std::move(metadata);
    return OkStatus();
  };
  // A small file cannot nest deeply enough to need a thread, which would cost more than reading it.
  constexpr int64_t kSmallFileBytes = 16 << 10;
  HEARTH_RETURN_IF_ERROR(file.size <= kSmallFileBytes ? Guarded(read) : RunOnDeepStack(read));
  DisguiseLaxMaps(*footer.metadata);
  parquet::ArrowReaderProperties properties;
  properties.set_arrow_extensions_enabled(false);
  parquet::arrow::SchemaManifest manifest;
  HEARTH_RETURN_IF_ERROR(
      FromArrow(parquet::arrow::SchemaManifest::Make(footer.metadata->schema(), nullptr, properties, &manifest)));
  const std::vector<std::optional<Type>> corrections = LeafCorrections(*footer.metadata);
  for (const auto& field : manifest.schema_fields) {
    ParquetFooter::Column& column = footer.columns.emplace_back();
    Field& ours = footer.schema.emplace_back(field.field->name());
    CollectLeaves(field, column.leaves);
    const StatusOr<Schema> converted = FromArrowSchema(arrow::Schema({field.field}));
    if (!converted.ok() || column.leaves.empty()) {
      column.unreadable = SqlError(kIllegalType, "The column `{}` of {} has the unsupported type {}.", ours.name,
                                   file.path, field.field->type()->ToString());
      continue;
    }
    size_t next = 0;
    ours.type = MapLeaves(RevealLaxMaps((*converted)[0].type), [&](const Type& leaf) {
      const Type corrected = corrections[column.leaves.at(next++)].value_or(leaf);
      return corrected.storage() == leaf.storage() ? corrected : leaf;
    });
    column.direct = IsDirect(*footer.metadata->schema()->Column(column.leaves[0]), ours.type);
  }
  return footer;
}

template <typename T>
std::optional<T> LoadExactly(std::string_view bytes) {
  T value;
  if (bytes.size() != sizeof value) return std::nullopt;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

Value DecodeBound(std::string_view bytes, Physical::type physical, const Type& type) {
  if (physical == Physical::INT96) return {};
  if (type.storage() == Storage::kText) return Value::Text(bytes);
  if (type.IsReal()) {
    const double value = LoadExactly<double>(bytes).value_or(LoadExactly<float>(bytes).value_or(NAN));
    return std::isnan(value) ? Value() : Value::Real(value);
  }
  if (bytes.empty() || bytes.size() > sizeof(Int128)) return {};
  if (physical == Physical::FIXED_LEN_BYTE_ARRAY) return Value::Integer(LoadBigEndian(bytes));
  const int64_t value = LoadExactly<int64_t>(bytes).value_or(LoadExactly<int32_t>(bytes).value_or(0));
  return DependsOnCalendar(value, type) ? Value() : Value::Integer(value);
}

// What the row groups that were looked at say about one column.
struct ColumnTotals {
  std::optional<ValueBounds> bounds;
  bool bounded = true;
  bool nulls_known = true;
  double nulls = 0;
  double bytes = 0;

  void Add(const parquet::RowGroupMetaData& group, const ParquetFooter::Column& column, const Type& type) {
    for (const int leaf : column.leaves) {
      const auto chunk = group.ColumnChunk(leaf);
      const auto sizes = chunk->size_statistics();
      const int64_t text = sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
      bytes += std::max(chunk->total_uncompressed_size(), text + (type.IsNested() ? 4 * chunk->num_values() : 0));
    }
    const auto chunk = group.ColumnChunk(column.leaves[0]);
    const auto statistics = type.IsNested() ? nullptr : chunk->encoded_statistics();
    nulls_known &= statistics && statistics->has_null_count;
    if (nulls_known) nulls += statistics->null_count;
    const ValueBounds next = column.direct ? BoundsOf(*chunk, type) : ValueBounds();
    if (!next.may_have_values) return;
    bounded &= !next.min.is_null() && !next.max.is_null();
    bounds = !bounds ? next : ValueBounds{std::min(bounds->min, next.min), std::max(bounds->max, next.max)};
  }
};

// The first row group's dictionary tells how long texts are when decoded, and often how many values there are.
void RefineByDictionary(parquet::RowGroupReader& group, int leaf, const Type& type, double table_rows,
                        ColumnStatistics& statistics) {
  const auto chunk = group.metadata()->ColumnChunk(leaf);
  if (!chunk->has_dictionary_page()) return;
  const auto pages = group.GetColumnPageReader(leaf);
  const auto page = pages->NextPage();
  if (!page || page->type() != parquet::PageType::DICTIONARY_PAGE) return;
  const double entries = std::max(static_cast<parquet::DictionaryPage&>(*page).num_values(), 1);
  const bool is_text = type.storage() == Storage::kText;
  if (is_text) statistics.average_bytes = std::max(*statistics.average_bytes, page->size() / entries);
  const auto gave_up = [](const parquet::PageEncodingStats& kind) {
    return kind.page_type != parquet::PageType::DICTIONARY_PAGE && kind.encoding == parquet::Encoding::PLAIN;
  };
  if (std::ranges::any_of(chunk->encoding_stats(), gave_up)) return;
  const double rows = group.metadata()->num_rows();
  const ValueBounds own = BoundsOf(*chunk, type);
  const bool spans_table = !own.min.is_null() && own.min == statistics.min && own.max == statistics.max;
  if (rows >= table_rows || (spans_table && entries < rows / 4)) statistics.distinct = entries;
}

}  // namespace

StatusOr<ParquetFooterPtr> ReadParquetFooter(const FileInfo& file, const FileStore& store) {
  static auto& memo = *new Memo<ParquetFooter>(kRememberedBytes, FooterBytes);
  return memo.Get(absl::StrCat(file.size, " ", file.modified_nanos, " ", file.path),
                  [&] { return ParseFooter(file, store); });
}

parquet::ReaderProperties ReadingProperties(bool streaming) {
  parquet::ReaderProperties properties(CountedPool());
  properties.set_page_checksum_verification(true);
  properties.set_buffer_size(kStreamingBytes);
  if (streaming) properties.enable_buffered_stream();
  return properties;
}

int64_t StartOf(const parquet::ColumnChunkMetaData& chunk) {
  const int64_t dictionary = chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : 0;
  return dictionary > 0 ? std::min(dictionary, chunk.data_page_offset()) : chunk.data_page_offset();
}

std::pair<int64_t, int64_t> ExtentOf(const parquet::RowGroupMetaData& group) {
  if (group.num_columns() == 0) return {0, 0};
  const int64_t begin = StartOf(*group.ColumnChunk(0));
  int64_t size = group.total_compressed_size();
  if (size > 0) return {begin, size};
  for (int i = 0; i < group.num_columns(); ++i) size += group.ColumnChunk(i)->total_compressed_size();
  return {begin, size};
}

ValueBounds BoundsOf(const parquet::ColumnChunkMetaData& chunk, const Type& type) {
  ValueBounds bounds;
  // This is false for the writers that are known to have ordered values wrongly.
  const auto statistics = chunk.is_stats_set() ? chunk.encoded_statistics() : nullptr;
  if (!statistics) return bounds;
  if (statistics->has_null_count) {
    bounds.may_have_nulls = statistics->null_count != 0;
    bounds.may_have_values = statistics->null_count != chunk.num_values();
  }
  if (statistics->has_min) bounds.min = DecodeBound(statistics->min(), chunk.type(), type);
  if (statistics->has_max) bounds.max = DecodeBound(statistics->max(), chunk.type(), type);
  if (type.IsReal() && (bounds.min.is_null() || bounds.max.is_null())) bounds.min = bounds.max = Value();
  return bounds;
}

StatusOr<Statistics> EstimateParquet(std::span<const FileInfo> files, const FileLayout& layout) {
  std::vector<FileInfo> sample;
  double all_bytes = 0, sampled_bytes = 0, rows = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    all_bytes += files[i].size;
    if (i % (files.size() / kMaxSampledFiles + 1) == 0) sampled_bytes += sample.emplace_back(files[i]).size;
  }
  const FileStore store(layout.options);
  std::vector<ParquetFooterPtr> footers(sample.size());
  HEARTH_RETURN_IF_ERROR(ForEachFile(sample, [&](size_t i) -> Status {
    HEARTH_ASSIGN_OR_RETURN(footers[i], ReadParquetFooter(sample[i], store));
    return OkStatus();
  }));
  for (const ParquetFooterPtr& footer : footers) rows += footer->metadata->num_rows();
  const double scale = files.empty() ? 1 : all_bytes / sampled_bytes;
  Statistics result{.rows = std::round(rows * scale), .exact_rows = sample.size() == files.size()};
  if (rows == 0) return result;
  HEARTH_ASSIGN_OR_RETURN(const InputFile input, store.Open(sample[0]));
  const auto reader =
      parquet::ParquetFileReader::Open(input, ReadingProperties(/*streaming=*/true), footers[0]->metadata);
  for (const Field& field : layout.schema) {
    const size_t position = result.columns.size();
    ColumnTotals totals;
    for (const ParquetFooterPtr& footer : footers) {
      const std::optional<size_t> found = FindStoredField(footer->schema, layout, position);
      if (!found || !footer->columns[*found].unreadable.ok() || footer->schema[*found].type != field.type) {
        totals.bounded = totals.nulls_known = false;
        continue;
      }
      for (int i = 0; i < footer->metadata->num_row_groups(); ++i) {
        totals.Add(*footer->metadata->RowGroup(i), footer->columns[*found], field.type);
      }
    }
    ColumnStatistics& column = result.columns.emplace_back();
    const bool varies = field.type.storage() == Storage::kText || field.type.IsNested();
    column.average_bytes = varies ? std::max(totals.bytes / rows, 4.0) : TypicalBytes(field.type);
    if (totals.nulls_known) column.nulls = totals.nulls * scale;
    if (totals.bounded && totals.bounds && result.exact_rows) {
      column.min = totals.bounds->min;
      column.max = totals.bounds->max;
    }
    const std::optional<size_t> found = FindStoredField(footers[0]->schema, layout, position);
    if (found && footers[0]->columns[*found].direct && footers[0]->metadata->num_row_groups() > 0) {
      RefineByDictionary(*reader->RowGroup(0), footers[0]->columns[*found].leaves[0], field.type, *result.rows, column);
    }
  }
  return result;
}

}  // namespace hearth
