#include "common/sources/text/records.h"

#include <algorithm>

#include "common/column/reshape.h"
#include "common/sources/files/schemas.h"

namespace hearth {

MalformedPolicy MalformedPolicy::From(OptionReader& options, const FileLayout& layout) {
  static constexpr std::string_view kModes[] = {"FAILFAST", "PERMISSIVE", "DROPMALFORMED"};
  MalformedPolicy policy{.action = static_cast<Action>(options.Choice("mode", kModes)),
                         .column_name = options.Text("columnNameOfCorruptRecord", "_corrupt_record")};
  policy.column = FindField(layout.schema, policy.column_name, /*case_sensitive=*/true);
  if (policy.column && !layout.schema[*policy.column].type.Is(TypeId::kString)) {
    options.Refuse("columnNameOfCorruptRecord", "the name of a STRING column");
  }
  if (policy.column && !options.Find("mode")) policy.action = kKeep;
  return policy;
}

Status MalformedRecordError(int64_t line, std::string_view what) {
  return SqlError(kDataError,
                  "Line {} is malformed: {}. To keep such records with NULLs, or to leave them out, set the option "
                  "`mode` to PERMISSIVE or DROPMALFORMED.",
                  line, what);
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLength = 60;
  size_t size = std::min(text.size(), kLength);
  while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
  std::string shown(text.substr(0, size));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  return absl::StrCat("'", shown, size < text.size() ? "...'" : "'");
}

RecordBatcher::RecordBatcher(const FileScan& scan, const MalformedPolicy& policy, const BatchConsumer& consume)
    : scan_(scan), policy_(policy), consume_(consume) {
  std::vector<int> fields = scan.fields;
  // Whether a record counts as malformed must not depend on the columns that a query happens to read.
  if (policy.action == MalformedPolicy::kDrop || (policy.column && std::ranges::contains(fields, *policy.column))) {
    for (int field = 0; field < std::ssize(scan.layout.schema); ++field) {
      if (!std::ranges::contains(scan.fields, field)) fields.push_back(field);
    }
  }
  for (const int field : fields) {
    if (field != policy.column) slots_.push_back({field, ColumnBuilder(scan.layout.schema[field].type)});
  }
}

void RecordBatcher::AddMalformed(std::string_view text) {
  while (malformed_.size() < rows_) malformed_.AppendNull();
  malformed_.AppendText(text);
  AddGood(text.size());
}

StatusOr<bool> RecordBatcher::Flush() {
  if (rows_ == 0) return true;
  const bool drops = policy_.action == MalformedPolicy::kDrop && malformed_.size() > 0;
  while (malformed_.size() > 0 && malformed_.size() < rows_) malformed_.AppendNull();
  const ColumnPtr malformed =
      malformed_.size() > 0 ? malformed_.Finish() : MakeConstant(TypeId::kString, Value(), rows_);
  Batch batch{.rows = std::exchange(rows_, 0)};
  bytes_ = 0;
  size_t next = 0;
  for (const int field : scan_.fields) {
    batch.columns.push_back(field == policy_.column ? malformed : slots_[next++].builder.Finish());
  }
  for (Slot& unwanted : slots().subspan(next)) unwanted.builder.Finish();
  if (!drops) return consume_(std::move(batch));
  std::vector<RowIndex> good;
  for (size_t row = 0; row < batch.rows; ++row) {
    if (malformed->IsNull(row)) good.push_back(row);
  }
  return consume_(Take(batch, good));
}

StatusOr<int64_t> ReadLines(const FilePiece& piece, const Options& options, bool whole, RecordBatcher& batcher,
                            const LineConsumer& consume) {
  HEARTH_ASSIGN_OR_RETURN(const int64_t bytes, ForEachLine(piece, options, whole, consume));
  HEARTH_RETURN_IF_ERROR(batcher.Flush().status());
  return bytes;
}

}  // namespace hearth
