#include <algorithm>
#include <mutex>

#include "common/functions/formats/csv_printer.h"
#include "common/sources/text/csv_reader.h"

namespace hearth {
namespace {

constexpr size_t kSampleRecords = 256;

bool IsCsvType(const Type& type) { return !type.IsNested() && !type.Is(TypeId::kCalendarInterval); }

// What the first records of the files show.
struct Head {
  std::vector<std::string> names;
  std::string first_line;
  bool has_title = false;
  bool has_break_in_quotes = false;
};

size_t FilledFields(std::span<const CsvField> fields) { return std::ranges::count_if(fields, &CsvField::size); }

StatusOr<Head> ReadHead(const FileInfo& file, const FileLayout& layout, const CsvOptions& options) {
  HEARTH_ASSIGN_OR_RETURN(TextInput input, TextInput::Open({file, 0, file.size}, layout.options));
  CsvTokenizer tokenizer(input, options.dialect);
  HEARTH_RETURN_IF_ERROR(tokenizer.SkipLines(options.skipped_lines));
  HEARTH_ASSIGN_OR_RETURN(const auto records, tokenizer.Next(kSampleRecords));
  if (records.empty()) return Head();
  const std::span<const CsvField> first = tokenizer.FieldsOf(records[0]);
  const bool sparse =
      FilledFields(first) == 0 || (FilledFields(first) == 1 && (first.size() == 1 || first[0].size > 0));
  const auto is_full = [&](const CsvRecord& record) { return FilledFields(tokenizer.FieldsOf(record)) > 1; };
  return Head{ColumnNames(first, options, layout.case_sensitive), std::string(records[0].text),
              sparse && std::ranges::any_of(records, is_full), tokenizer.saw_break_in_quotes()};
}

StatusOr<Head> ReadFirstHead(std::span<const FileInfo> files, const FileLayout& layout, const EvalContext& context) {
  HEARTH_ASSIGN_OR_RETURN(const CsvOptions options, CsvOptions::From(layout, context));
  for (const FileInfo& file : files) {
    StatusOr<Head> head = ReadHead(file, layout, options);
    if (!head.ok()) return InFile(head.status(), file.path);
    if (!head->names.empty()) return head;
  }
  return Head();
}

// The commonest of the other usual separators in a line, outside quotes.
std::optional<char> OtherSeparator(std::string_view line) {
  std::map<char, int> counts;
  bool quoted = false;
  for (const char c : line) {
    quoted ^= c == '"';
    if (!quoted && (c == ';' || c == '\t' || c == '|' || c == ',')) ++counts[c];
  }
  const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return most == counts.end() || most->first == ',' ? std::nullopt : std::optional(most->first);
}

// Returns whether any value holds a line break.
StatusOr<bool> GuessTypes(const FilePiece& piece, const FileLayout& layout, const CsvOptions& options,
                          std::vector<TypeGuess>& guesses) {
  HEARTH_ASSIGN_OR_RETURN(const auto opened, CsvPiece::Open(piece, layout, options));
  while (true) {
    HEARTH_ASSIGN_OR_RETURN(const auto records, opened->tokenizer.Next(kSampleRecords));
    if (records.empty()) return opened->tokenizer.saw_break_in_quotes();
    for (size_t column = 0; column < guesses.size(); ++column) {
      const size_t position = opened->positions[column];
      for (const CsvRecord& record : records) {
        if (position >= record.field_count) continue;
        const auto text = options.blanks.ValueOf(opened->tokenizer.FieldsOf(record)[position]);
        if (text) guesses[column].Observe(*text, options.spelling);
      }
    }
  }
}

CsvPrinter PrinterFor(const FileLayout& layout, const EvalContext& context, OptionReader& options) {
  return {layout.schema, options, context, CsvPrinter::Target::kFile};
}

class Csv : public LineFormat {
 public:
  Status Inspect(std::span<const FileInfo> files, const EvalContext& context, FileLayout& layout) const override {
    HEARTH_RETURN_IF_ERROR(CheckTypes(layout.schema, "CSV", IsCsvType));
    OptionReader options(layout.options);
    const bool header = options.Flag("header");
    const bool infers_types = options.Flag("inferSchema");
    HEARTH_RETURN_IF_ERROR(options.status());
    HEARTH_ASSIGN_OR_RETURN(Head head, ReadFirstHead(files, layout, context));
    const bool may_choose = header && !options.Find("sep") && !options.Find("delimiter") && layout.schema.size() != 1;
    if (const std::optional<char> separator = may_choose ? OtherSeparator(head.first_line) : std::nullopt) {
      layout.options["sep"] = *separator;
      HEARTH_ASSIGN_OR_RETURN(head, ReadFirstHead(files, layout, context));
    }
    if (head.has_break_in_quotes) layout.options.emplace("multiline", "true");
    if (!layout.inferred) {
      if (header) layout.options[kFirstHeaderOption] = PayloadWriter().AddTexts(head.names).Finish();
      return OkStatus();
    }
    if (header && head.has_title && !options.Find("mode") && !options.Find("skipRows")) {
      return InFile(SqlError(kDataError,
                             "Its first line, {}, names fewer columns than the next ones hold. Set the "
                             "option `skipRows` to the number of lines above the header.",
                             Excerpt(head.first_line)),
                    files[0].path);
    }
    for (std::string& name : head.names) layout.schema.push_back({std::move(name), TypeId::kString});
    return infers_types ? InferTypes(files, context, layout) : OkStatus();
  }

  StatusOr<int64_t> Read(const FilePiece& piece, const FileScan& scan, const EvalContext& context,
                         const BatchConsumer& consume) const override {
    return ReadCsv(piece, scan, context, consume);
  }

  StatusOr<std::string> PrepareWrite(const FileLayout& layout, const EvalContext& context) const override {
    HEARTH_RETURN_IF_ERROR(CheckTypes(layout.schema, "CSV",
                                      [](const Type& type) { return IsCsvType(type) && !type.Is(TypeId::kBinary); }));
    OptionReader options(layout.options);
    PrinterFor(layout, context, options);
    options.Flag("header");
    HEARTH_RETURN_IF_ERROR(options.status());
    return TextFileEnding("csv", layout.options);
  }

  StatusOr<std::unique_ptr<FileWriter>> OpenWriter(OutputFile output, const FileLayout& layout,
                                                   const EvalContext& context) const override {
    OptionReader options(layout.options);
    CsvPrinter printer = PrinterFor(layout, context, options);
    return OpenLineWriter(std::move(output), layout.options,
                          options.Flag("header") ? std::optional(printer.Header()) : std::nullopt,
                          [printer](const Batch& batch, size_t row, std::string& out) mutable {
                            printer.Append(batch.columns, row, out);
                          });
  }

 private:
  Status InferTypes(std::span<const FileInfo> files, const EvalContext& context, FileLayout& layout) const {
    HEARTH_ASSIGN_OR_RETURN(const CsvOptions options, CsvOptions::From(layout, context));
    const std::vector<FilePiece> pieces = CutFiles(files, layout.options);
    std::vector<TypeGuess> all(layout.schema.size());
    std::mutex mutex;
    bool has_breaks = false;
    const Status status = ForEachInParallel(pieces.size(), 1, [&](size_t i) {
      std::vector<TypeGuess> guesses(all.size());
      const StatusOr<bool> breaks = GuessTypes(pieces[i], layout, options, guesses);
      const std::lock_guard lock(mutex);
      has_breaks |= breaks.value_or(false);
      for (size_t column = 0; column < all.size(); ++column) all[column].Merge(guesses[column]);
      return InFile(breaks.status(), pieces[i].file.path);
    });
    // A cut may have fallen within quotes.
    const bool was_cut = pieces.size() > files.size();
    if ((has_breaks || (was_cut && !status.ok())) && layout.options.emplace("multiline", "true").second && was_cut) {
      return InferTypes(files, context, layout);
    }
    for (size_t column = 0; column < all.size(); ++column) layout.schema[column].type = all[column].type();
    return status;
  }
};

}  // namespace

const FileFormat& CsvFormat() {
  static const Csv format;
  return format;
}

}  // namespace hearth
