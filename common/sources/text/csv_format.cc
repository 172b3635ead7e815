#include <algorithm>
#include <mutex>

#include "common/functions/text/numbers.h"
#include "common/functions/text/values.h"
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
        const auto text = options.ValueOf(opened->tokenizer.FieldsOf(record)[position]);
        if (text) guesses[column].Observe(*text, options.spelling);
      }
    }
  }
}

class CsvPrinter {
 public:
  CsvPrinter(const FileLayout& layout, const EvalContext& context, OptionReader& options)
      : schema_(layout.schema),
        dialect_(CsvDialect::From(options)),
        spelling_(FieldSpelling::From(options, context, /*for_parsing=*/false)),
        quote_all_(options.Flag("quoteAll")),
        null_text_(options.Text("nullValue")),
        empty_text_(options.Text("emptyValue", dialect_.quote ? std::string(2, dialect_.quote) : "")) {
    for (const char c : {'\n', '\r', dialect_.line_end ? dialect_.line_end : '\n'})
      special_[static_cast<uint8_t>(c)] = true;
    if (dialect_.separator.size() == 1) special_[static_cast<uint8_t>(dialect_.separator[0])] = true;
    special_[static_cast<uint8_t>(dialect_.quote)] |= options.Flag("escapeQuotes", true);
    // Readers skip empty lines.
    if (null_text_.empty() && (schema_.size() == 1 || quote_all_)) null_text_ = empty_text_;
  }

  std::string Header() const {
    std::string line;
    for (const Field& field : schema_) {
      if (&field != &schema_[0]) line += dialect_.separator;
      AppendField(field.name, line);
    }
    return line;
  }

  void operator()(const Batch& batch, size_t row, std::string& out) {
    for (size_t i = 0; i < schema_.size(); ++i) {
      if (i > 0) dialect_.separator.size() == 1 ? out += dialect_.separator[0] : out += dialect_.separator;
      if (batch.columns[i]->IsNull(row)) {
        out += null_text_;
      } else {
        AppendField(TextOf(*batch.columns[i], row, schema_[i].type), out);
      }
    }
  }

 private:
  // Valid until the next call.
  std::string_view TextOf(const Column& column, size_t row, const Type& type) {
    if (column.storage == Storage::kText) return column.TextAt(row);
    if (type.IsIntegral()) return {number_, PrintInteger(column.Int64At(row), number_)};
    if (type.Is(TypeId::kDecimal)) return {number_, PrintDecimal(column.IntegerAt(row), type.scale(), number_)};
    scratch_.clear();
    if (!AppendDateTime(column, row, type, spelling_, scratch_)) {
      AppendValueText(column, row, type, spelling_.zone, TextStyle::kCast, scratch_);
    }
    return scratch_;
  }

  bool NeedsQuotes(std::string_view text) const {
    bool special = quote_all_ || text[0] == dialect_.quote || text[0] == (dialect_.comment ? dialect_.comment : '#');
    for (const char c : text) special |= special_[static_cast<uint8_t>(c)];
    if (dialect_.separator.size() > 1) special |= text.find_first_of(dialect_.separator) != std::string_view::npos;
    return dialect_.quote && (special || (schema_.size() == 1 && TrimBlanks(text).empty()));
  }

  void AppendField(std::string_view text, std::string& out) const {
    while (dialect_.trim_start && !text.empty() && TrimBlanks(text.substr(0, 1)).empty()) text.remove_prefix(1);
    while (dialect_.trim_end && !text.empty() && TrimBlanks(text.substr(text.size() - 1)).empty())
      text.remove_suffix(1);
    if (text.empty() || !NeedsQuotes(text)) {
      out += text.empty() ? empty_text_ : text;
      return;
    }
    const char escape = dialect_.escape ? dialect_.escape : dialect_.quote;
    out += dialect_.quote;
    for (const char c : text) {
      if (c == dialect_.quote || c == escape) out += escape;
      out += c;
    }
    out += dialect_.quote;
  }

  Schema schema_;
  CsvDialect dialect_;
  FieldSpelling spelling_;
  bool quote_all_;
  std::string null_text_;
  std::string empty_text_;
  std::array<bool, 256> special_{};
  char number_[kMaxNumberText];
  std::string scratch_;
};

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
    const CsvPrinter printer(layout, context, options);
    options.Flag("header");
    HEARTH_RETURN_IF_ERROR(options.status());
    return TextFileEnding("csv", layout.options);
  }

  StatusOr<std::unique_ptr<FileWriter>> OpenWriter(OutputFile output, const FileLayout& layout,
                                                   const EvalContext& context) const override {
    OptionReader options(layout.options);
    const CsvPrinter printer(layout, context, options);
    return OpenLineWriter(std::move(output), layout.options,
                          options.Flag("header") ? std::optional(printer.Header()) : std::nullopt, printer);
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
