#include <mutex>

#include "common/functions/formats/json_converter.h"
#include "common/functions/formats/json_printer.h"
#include "common/sources/text/records.h"
#include "common/sources/text/text_io.h"

namespace hearth {
namespace {

struct JsonOptions {
  JsonDialect dialect;
  FieldSpelling spelling;
  MalformedPolicy malformed;
  bool whole_file = false;

  static JsonOptions From(OptionReader& options, const FileLayout& layout, const EvalContext& context) {
    return {JsonDialectFrom(options), FieldSpelling::From(options, context, /*for_parsing=*/true),
            MalformedPolicy::From(options, layout), options.Flag("multiLine")};
  }
};

bool IsJsonType(const Type& type) { return !type.Is(TypeId::kCalendarInterval); }

// Finds the records in a line or a file: objects, alone or in arrays.
class RecordParser {
 public:
  explicit RecordParser(const JsonOptions& options) : options_(options), document_(options.dialect) {}

  // Returns false if the text holds anything else.
  bool Parse(std::string_view text) {
    records_.clear();
    fault_ = document_.Parse(text) ? nullptr : document_.position();
    if (fault_ != nullptr) return false;
    const auto add = [&](JsonValue value) {
      records_.push_back(value);
      if (value.kind() != JsonKind::kObject && fault_ == nullptr) fault_ = value.raw().data();
    };
    document_.ForEachRoot(
        [&](JsonValue root) { root.kind() == JsonKind::kArray ? root.ForEachElement(add) : add(root); });
    return fault_ == nullptr;
  }
  std::span<const JsonValue> records() const { return records_; }

  // After Parse has failed on `text`.
  Status Error(std::string_view text, const TextInput& input) const {
    const size_t offset = fault_ - text.data();
    const size_t line_start = text.substr(0, offset).rfind('\n') + 1;
    return MalformedRecordError(
        input.LineNumberAt(fault_),
        absl::StrCat(Excerpt(text.substr(line_start)), " is no JSON object from character ", offset - line_start + 1,
                     " on", options_.whole_file ? "" : " (if records span lines, set `multiLine`)"));
  }

 private:
  const JsonOptions& options_;
  JsonDocument document_;
  std::vector<JsonValue> records_;
  const char* fault_ = nullptr;
};

Schema SlotSchema(RecordBatcher& batcher, const Schema& schema) {
  Schema fields;
  for (const RecordBatcher::Slot& slot : batcher.slots()) fields.push_back(schema[slot.field]);
  return fields;
}

class JsonReader {
 public:
  JsonReader(const FileScan& scan, const JsonOptions& options, RecordBatcher& batcher)
      : options_(options),
        batcher_(batcher),
        parser_(options),
        converter_({"", Type::Struct(SlotSchema(batcher, scan.layout.schema))}, options.spelling) {}

  StatusOr<bool> Add(std::string_view text, const TextInput& input) {
    const bool fails = options_.malformed.action == MalformedPolicy::kFail;
    if (!parser_.Parse(text)) {
      if (fails) return parser_.Error(text, input);
      Convert(std::nullopt);
      batcher_.AddMalformed(text);
      return batcher_.FlushIfFull();
    }
    for (const JsonValue record : parser_.records()) {
      const std::optional<JsonConverter::Mismatch> mismatch = Convert(record);
      if (mismatch && fails) {
        return MalformedRecordError(input.LineNumberAt(mismatch->text.data()),
                                    absl::StrCat(Excerpt(mismatch->text), " in the column `", mismatch->field->name,
                                                 "` is no ", mismatch->field->type.ToSql()));
      }
      mismatch ? batcher_.AddMalformed(record.raw()) : batcher_.AddGood(record.raw().size());
      HEARTH_ASSIGN_OR_RETURN(const bool more, batcher_.FlushIfFull());
      if (!more) return false;
    }
    return true;
  }

 private:
  std::optional<JsonConverter::Mismatch> Convert(std::optional<JsonValue> record) {
    std::optional<JsonConverter::Mismatch> mismatch;
    converter_.AppendFields(record, [&](size_t i) -> ColumnBuilder& { return batcher_.slots()[i].builder; }, mismatch);
    return mismatch;
  }

  const JsonOptions& options_;
  RecordBatcher& batcher_;
  RecordParser parser_;
  JsonConverter converter_;
};

// What the records of a piece look like.
struct Survey {
  JsonShape shape;
  Status malformed;  // About the first such record.
  size_t good_lines = 0;
  size_t bad_lines = 0;

  Status Read(const FilePiece& piece, const Options& raw, const JsonOptions& options, const JsonShape::Rules& rules) {
    RecordParser parser(options);
    return ForEachLine(piece, raw, options.whole_file,
                       [&](std::string_view text, const TextInput& input) {
                         if (parser.Parse(text)) {
                           for (const JsonValue record : parser.records()) shape.Observe(record, rules);
                           good_lines += !parser.records().empty();
                         } else if (bad_lines++ == 0) {
                           malformed = InFile(parser.Error(text, input), piece.file.path);
                         }
                         return true;
                       })
        .status();
  }

  void Merge(const Survey& other) {
    shape.Merge(other.shape);
    malformed.Update(other.malformed);
    good_lines += other.good_lines;
    bad_lines += other.bad_lines;
  }
};

class Json : public LineFormat {
 public:
  Status Inspect(std::span<const FileInfo> files, const EvalContext& context, FileLayout& layout) const override {
    OptionReader reader(layout.options);
    JsonOptions options = JsonOptions::From(reader, layout, context);
    options.spelling.infers_dates = false;
    JsonShape::Rules rules{reader.Flag("primitivesAsString"), reader.Flag("prefersDecimal")};
    if (reader.Flag("inferTimestamp")) {
      rules.is_timestamp = [&options](std::string_view text) {
        TypeGuess guess;
        guess.Observe(text, options.spelling);
        return guess.type().Is(TypeId::kTimestamp);
      };
    }
    HEARTH_RETURN_IF_ERROR(reader.status());
    if (!layout.inferred) return CheckTypes(layout.schema, "JSON", IsJsonType);
    HEARTH_ASSIGN_OR_RETURN(Survey survey, SurveyFiles(files, layout.options, options, rules));
    // Files whose lines are mostly malformed are likely to be documents that spread over lines.
    if (survey.bad_lines > survey.good_lines && layout.options.emplace("multiline", "true").second) {
      options.whole_file = true;
      StatusOr<Survey> documents = SurveyFiles(files, layout.options, options, rules);
      if (documents.ok() && documents->bad_lines == 0) {
        survey = *std::move(documents);
      } else {
        layout.options.erase("multiline");
      }
    }
    if (const std::optional<Type> type = survey.shape.type(); type && type->IsNested()) layout.schema = type->fields();
    if (survey.bad_lines == 0 || options.malformed.action == MalformedPolicy::kDrop) return OkStatus();

    const bool fails =
        reader.Find("mode") ? options.malformed.action == MalformedPolicy::kFail : survey.bad_lines > survey.good_lines;
    if (fails) return survey.malformed;
    const std::string& name = options.malformed.column_name;
    const auto place = std::ranges::lower_bound(layout.schema, name, {}, &Field::name);
    if (place == layout.schema.end() || place->name != name) layout.schema.insert(place, {name, TypeId::kString});
    return OkStatus();
  }

  StatusOr<int64_t> Read(const FilePiece& piece, const FileScan& scan, const EvalContext& context,
                         const BatchConsumer& consume) const override {
    OptionReader reader(scan.layout.options);
    const JsonOptions options = JsonOptions::From(reader, scan.layout, context);
    RecordBatcher batcher(scan, options.malformed, consume);
    JsonReader json(scan, options, batcher);
    return ReadLines(piece, scan.layout.options, options.whole_file, batcher,
                     [&](std::string_view text, const TextInput& input) { return json.Add(text, input); });
  }

  StatusOr<std::string> PrepareWrite(const FileLayout& layout, const EvalContext& context) const override {
    HEARTH_RETURN_IF_ERROR(CheckTypes(layout.schema, "JSON", IsJsonType));
    OptionReader options(layout.options);
    Printer(layout, context, options);
    HEARTH_RETURN_IF_ERROR(options.status());
    return TextFileEnding("json", layout.options);
  }

  StatusOr<std::unique_ptr<FileWriter>> OpenWriter(OutputFile output, const FileLayout& layout,
                                                   const EvalContext& context) const override {
    OptionReader options(layout.options);
    return OpenLineWriter(std::move(output), layout.options, std::nullopt, Printer(layout, context, options));
  }

 private:
  static RowPrinter Printer(const FileLayout& layout, const EvalContext& context, OptionReader& options) {
    const JsonPrinter printer(Type::Struct(layout.schema), JsonStyle::From(options, context));
    return
        [printer](const Batch& batch, size_t row, std::string& out) { printer.AppendObject(batch.columns, row, out); };
  }

  StatusOr<Survey> SurveyFiles(std::span<const FileInfo> files, const Options& raw, const JsonOptions& options,
                               const JsonShape::Rules& rules) const {
    const std::vector<FilePiece> pieces = CutFiles(files, raw);
    Survey all;
    std::mutex mutex;
    HEARTH_RETURN_IF_ERROR(ForEachInParallel(pieces.size(), 1, [&](size_t i) {
      Survey own;
      const Status status = own.Read(pieces[i], raw, options, rules);
      const std::lock_guard lock(mutex);
      all.Merge(own);
      return InFile(status, pieces[i].file.path);
    }));
    return all;
  }
};

}  // namespace

const FileFormat& JsonFormat() {
  static const Json format;
  return format;
}

}  // namespace hearth
