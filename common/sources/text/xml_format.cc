#include "common/sources/text/xml_format.h"

#include <algorithm>

#include "common/functions/formats/conversion.h"
#include "common/functions/formats/xml_printer.h"
#include "common/sources/text/records.h"
#include "common/sources/text/xml_records.h"

namespace hearth {
namespace {

constexpr ErrorClass kNoRowTag{"XML_ROW_TAG_MISSING", "42KDF", ErrorKind::kAnalysis};

bool IsXmlType(const Type& type) { return !type.Is(TypeId::kCalendarInterval) && HasOnlyStringKeys(type); }

struct XmlOptions {
  std::string row_tag;
  XmlStyle style;
  MalformedPolicy malformed;

  static StatusOr<XmlOptions> From(const FileLayout& layout, const EvalContext& context, bool for_parsing) {
    OptionReader reader(layout.options);
    XmlOptions options{reader.Text("rowTag"), XmlStyle::From(reader, context, for_parsing),
                       MalformedPolicy::From(reader, layout)};
    HEARTH_RETURN_IF_ERROR(reader.status());
    if (options.row_tag.empty())
      return SqlError(kNoRowTag, "XML needs the option `rowTag`, the name of a row's element.");
    return options;
  }
};

Status Malformed(std::string_view record, std::string_view fault, const TextInput& input) {
  return MalformedRecordError(input.LineNumberAt(record.data()), absl::StrCat(Excerpt(record), " ", fault));
}

Status InferSchema(std::span<const FileInfo> files, const XmlOptions& options, FileLayout& layout) {
  XmlShape shape;
  pugi::xml_document document;
  bool keeps_malformed = false;
  const auto observe = [&](std::string_view record, const TextInput& input) -> StatusOr<bool> {
    const pugi::xml_node root = ParseXml(record, document);
    if (root && shape.Observe(root, options.style)) return true;
    keeps_malformed = options.malformed.action == MalformedPolicy::kKeep;
    if (options.malformed.action != MalformedPolicy::kFail) return true;
    return Malformed(record, "is not valid XML, or is nested too deeply", input);
  };
  for (const FileInfo& file : files) {
    HEARTH_RETURN_IF_ERROR(
        InFile(ForEachXmlRecord(file, layout.options, options.row_tag, observe).status(), file.path));
  }
  layout.schema = shape.RowType(options.style).fields();
  const std::string& name = options.malformed.column_name;
  const auto place = std::ranges::lower_bound(layout.schema, name, {}, &Field::name);
  if (keeps_malformed && (place == layout.schema.end() || place->name != name))
    layout.schema.insert(place, {name, TypeId::kString});
  return OkStatus();
}

// Puts the rows' elements within one for the whole file.
class XmlWriter final : public FileWriter {
 public:
  XmlWriter(XmlPrinter printer, std::unique_ptr<FileWriter> lines, std::string closing_tag)
      : printer_(std::move(printer)), lines_(std::move(lines)), closing_tag_(std::move(closing_tag)) {}

  Status Write(const Batch& batch) override {
    ColumnBuilder elements(TypeId::kString);
    std::string text;
    for (size_t row = 0; row < batch.rows; ++row) {
      text.clear();
      HEARTH_RETURN_IF_ERROR(printer_.Append(batch.columns, row, text));
      elements.AppendText(text);
    }
    return lines_->Write({{elements.Finish()}, batch.rows});
  }

  Status Finish() override {
    HEARTH_RETURN_IF_ERROR(lines_->Write({{MakeConstant(TypeId::kString, Value::Text(closing_tag_), 1)}, 1}));
    return lines_->Finish();
  }

 private:
  const XmlPrinter printer_;
  const std::unique_ptr<FileWriter> lines_;
  const std::string closing_tag_;
};

class Xml : public LineFormat {
 public:
  Status Inspect(std::span<const FileInfo> files, const EvalContext& context, FileLayout& layout) const override {
    HEARTH_ASSIGN_OR_RETURN(const XmlOptions options, XmlOptions::From(layout, context, /*for_parsing=*/true));
    return layout.inferred ? InferSchema(files, options, layout) : CheckTypes(layout.schema, "XML", IsXmlType);
  }

  bool IsSplittable(const FileInfo&, const Options&) const override { return false; }

  StatusOr<int64_t> Read(const FilePiece& piece, const FileScan& scan, const EvalContext& context,
                         const BatchConsumer& consume) const override {
    HEARTH_ASSIGN_OR_RETURN(const XmlOptions options, XmlOptions::From(scan.layout, context, /*for_parsing=*/true));
    RecordBatcher batcher(scan, options.malformed, consume);
    Schema wanted;
    for (const RecordBatcher::Slot& slot : batcher.slots()) wanted.push_back(scan.layout.schema[slot.field]);
    XmlConverter converter(Type::Struct(std::move(wanted)), options.style);
    pugi::xml_document document;
    const auto add = [&](std::string_view record, const TextInput& input) -> StatusOr<bool> {
      const pugi::xml_node root = ParseXml(record, document, pugi::parse_ws_pcdata_single);
      const bool fits =
          converter.AppendFields(root, [&](size_t i) -> ColumnBuilder& { return batcher.slots()[i].builder; });
      if (root && fits) {
        batcher.AddGood(record.size());
      } else if (options.malformed.action == MalformedPolicy::kFail) {
        return Malformed(record, root ? "has a value that does not fit its column" : "is not valid XML", input);
      } else {
        batcher.AddMalformed(record);
      }
      return batcher.FlushIfFull();
    };
    HEARTH_ASSIGN_OR_RETURN(const int64_t bytes,
                            ForEachXmlRecord(piece.file, scan.layout.options, options.row_tag, add));
    HEARTH_RETURN_IF_ERROR(batcher.Flush().status());
    return bytes;
  }

  StatusOr<std::string> PrepareWrite(const FileLayout& layout, const EvalContext& context) const override {
    HEARTH_RETURN_IF_ERROR(CheckTypes(layout.schema, "XML",
                                      [](const Type& type) { return IsXmlType(type) && !type.Is(TypeId::kBinary); }));
    HEARTH_RETURN_IF_ERROR(XmlOptions::From(layout, context, /*for_parsing=*/false).status());
    HEARTH_RETURN_IF_ERROR(CheckXmlName(OptionReader(layout.options).Text("rootTag", "ROWS")));
    return TextFileEnding("xml", layout.options);
  }

  StatusOr<std::unique_ptr<FileWriter>> OpenWriter(OutputFile output, const FileLayout& layout,
                                                   const EvalContext& context) const override {
    HEARTH_ASSIGN_OR_RETURN(XmlOptions options, XmlOptions::From(layout, context, /*for_parsing=*/false));
    const OptionReader reader(layout.options);
    const std::string root = reader.Text("rootTag", "ROWS");
    const std::string encoding = reader.Text("encoding", reader.Text("charset", "UTF-8"));
    HEARTH_ASSIGN_OR_RETURN(
        std::unique_ptr<FileWriter> lines,
        OpenLineWriter(
            std::move(output), layout.options,
            absl::StrCat(R"(<?xml version="1.0" encoding=")", encoding, "\" standalone=\"yes\"?>\n<", root, ">"),
            [](const Batch& batch, size_t row, std::string& out) { out += batch.columns[0]->TextAt(row); }));
    return std::make_unique<XmlWriter>(XmlPrinter(layout.schema, std::move(options.style), reader), std::move(lines),
                                       absl::StrCat("</", root, ">"));
  }
};

}  // namespace

const FileFormat& XmlFormat() {
  static const Xml format;
  return format;
}

}  // namespace hearth
