#include "common/sources/text/records.h"
#include "common/sources/text/text_io.h"

namespace hearth {
namespace {

constexpr ErrorClass kNotOneColumn{"TEXT_DATA_SOURCE_WITH_MULTIPLE_COLUMNS", "0A000", ErrorKind::kAnalysis};

Status CheckSchema(const Schema& schema) {
  if (schema.size() != 1) return SqlError(kNotOneColumn, "Text files have one column, not {}.", schema.size());
  return CheckTypes(schema, "Text", [](const Type& type) { return type.Is(TypeId::kString); });
}

class PlainText : public LineFormat {
 public:
  Status Inspect(std::span<const FileInfo>, const EvalContext&, FileLayout& layout) const override {
    OptionReader options(layout.options);
    options.Flag("wholetext");
    HEARTH_RETURN_IF_ERROR(options.status());
    if (layout.inferred) layout.schema = {{"value", TypeId::kString}};
    return CheckSchema(layout.schema);
  }

  StatusOr<int64_t> Read(const FilePiece& piece, const FileScan& scan, const EvalContext&,
                         const BatchConsumer& consume) const override {
    const MalformedPolicy policy;
    RecordBatcher batcher(scan, policy, consume);
    const bool whole = OptionReader(scan.layout.options).Flag("wholetext");
    return ReadLines(piece, scan.layout.options, whole, batcher, [&](std::string_view line, const TextInput&) {
      for (RecordBatcher::Slot& slot : batcher.slots()) slot.builder.AppendText(line);
      batcher.AddGood(line.size());
      return batcher.FlushIfFull();
    });
  }

  StatusOr<std::string> PrepareWrite(const FileLayout& layout, const EvalContext&) const override {
    HEARTH_RETURN_IF_ERROR(CheckSchema(layout.schema));
    return TextFileEnding("txt", layout.options);
  }

  StatusOr<std::unique_ptr<FileWriter>> OpenWriter(OutputFile output, const FileLayout& layout,
                                                   const EvalContext&) const override {
    return OpenLineWriter(std::move(output), layout.options, std::nullopt,
                          [](const Batch& batch, size_t row, std::string& out) {
                            if (!batch.columns[0]->IsNull(row)) out += batch.columns[0]->TextAt(row);
                          });
  }
};

}  // namespace

const FileFormat& PlainTextFormat() {
  static const PlainText format;
  return format;
}

}  // namespace hearth
