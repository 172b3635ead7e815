#include "common/sources/files/partitions.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/base/shared_errors.h"
#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/expr/evaluator.h"
#include "common/expr/switches.h"
#include "common/functions/formats/fields.h"
#include "common/settings/settings.h"
#include "common/sources/files/schemas.h"

namespace hearth {
namespace {

constexpr ErrorClass kInvalidPartitionValue{"INVALID_PARTITION_VALUE", "42846", ErrorKind::kRuntime};

// Null for NULL, and where the file lies under no such folder.
const std::string* TextOf(const PartitionPath& path, std::string_view column) {
  for (const auto& [name, text] : path) {
    if (text && absl::EqualsIgnoreCase(name, column)) return &*text;
  }
  return nullptr;
}

Type InferPartitionType(const Listing& listing, std::string_view column) {
  TypeGuess guess;
  const FieldSpelling spelling{.infers_padded_numbers = true};
  for (const PartitionPath& path : listing.partitions) {
    if (const std::string* text = TextOf(path, column)) guess.Observe(*text, spelling);
  }
  return guess.type().Is(TypeId::kBoolean) ? TypeId::kString : guess.type();
}

}  // namespace

StatusOr<Schema> PartitionSchema(const SourceSpec& spec, const Listing& listing, const SourceContext& context) {
  std::vector<std::string> names = spec.partition_columns;
  const bool declared = !names.empty();
  if (!declared && !listing.files.empty()) {
    for (const auto& [name, text] : listing.partitions[0]) names.push_back(name);
  }
  Schema columns;
  for (const std::string& name : names) {
    const auto given = spec.schema ? FindField(*spec.schema, name, context.settings.case_sensitive) : std::nullopt;
    if (declared && spec.schema && !given) return SqlError(kUnknownPartitionField, "There is no column `{}`.", name);
    const bool infers = !context.eval.Has(Switch::kTextPartitions);
    columns.push_back(given ? (*spec.schema)[*given]
                            : Field{name, infers ? InferPartitionType(listing, name) : TypeId::kString});
  }
  HEARTH_RETURN_IF_ERROR(CheckTypes(columns, "partitioned", [](const Type& type) { return !type.IsNested(); }));
  return AsNullable(std::move(columns));
}

StatusOr<std::vector<ScanPiece>> WithPartitionValues(const Listing& listing, const Schema& columns,
                                                     const absl::TimeZone& zone) {
  std::vector<ScanPiece> files;
  for (const FileInfo& file : listing.files) files.push_back({{file, 0, file.size}});
  const FieldSpelling spelling{.zone = zone};
  for (const Field& column : columns) {
    ColumnBuilder builder(column.type);
    const FieldParser parser(column.type, spelling);
    for (size_t i = 0; i < files.size(); ++i) {
      const std::string* text = TextOf(listing.partitions[i], column.name);
      if (text == nullptr) {
        builder.AppendNull();
      } else if (!parser.Append(*text, builder)) {
        return SqlError(kInvalidPartitionValue, "The value '{}' of the partition column `{}` in {} is no {}.", *text,
                        column.name, listing.files[i].path, column.type.ToSql());
      }
    }
    const ColumnPtr values = builder.Finish();
    for (size_t i = 0; i < files.size(); ++i) files[i].partition_values.push_back(values->ValueAt(i));
  }
  return files;
}

bool PrunePartitions(const ExprPtr& filter, const Schema& columns, std::span<const ColumnId> ids,
                     const EvalContext& context, std::vector<ScanPiece>& files) {
  const Attributes used = FreeColumns(*filter);
  const auto known = [&](const Attribute& column) { return std::ranges::contains(ids, column.id); };
  if (used.empty() || !std::ranges::all_of(used, known) || !IsDeterministic(*filter)) return false;
  if (files.empty()) return true;
  std::vector<std::vector<Value>> rows;
  for (const ScanPiece& file : files) rows.push_back(file.partition_values);
  // A failure here may concern only rows that other filters remove, so it is left for the query itself to meet.
  const auto evaluator = Evaluator::Make({filter}, ids, context);
  if (!evaluator.ok()) return false;
  const StatusOr<Columns> passes = (*evaluator)->Evaluate(BatchFromRows(columns, rows));
  if (!passes.ok()) return false;
  std::vector<ScanPiece> kept;
  for (const RowIndex row : TrueRows(*(*passes)[0])) kept.push_back(std::move(files[row]));
  files = std::move(kept);
  return true;
}

}  // namespace hearth
