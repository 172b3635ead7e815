#include "common/sources/text/csv_reader.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace hearth {
namespace {

using Names = std::vector<std::string>;

// So many fields are split before they are parsed, one column at a time, while they are still in the nearest cache.
constexpr size_t kFieldsPerRound = 2048;

std::string Folded(std::string_view name, bool case_sensitive) {
  return case_sensitive ? std::string(name) : absl::AsciiStrToLower(name);
}

// Nothing if the file has no records.
StatusOr<std::optional<Names>> TakeHeader(CsvTokenizer& tokenizer, const CsvOptions& options, bool case_sensitive) {
  HEARTH_ASSIGN_OR_RETURN(const auto records, tokenizer.Next(1));
  if (records.empty()) return std::nullopt;
  return ColumnNames(tokenizer.FieldsOf(records[0]), options, case_sensitive);
}

// Where each of `wanted` is in `header`. Nothing if one is missing.
std::optional<std::vector<size_t>> FindAll(const Names& wanted, const Names& header, bool case_sensitive) {
  std::map<std::string, size_t> index;
  for (size_t i = 0; i < header.size(); ++i) index.emplace(Folded(header[i], case_sensitive), i);
  std::vector<size_t> positions;
  for (const std::string& name : wanted) {
    const auto found = index.find(Folded(name, case_sensitive));
    if (found == index.end()) return std::nullopt;
    positions.push_back(found->second);
  }
  return positions;
}

// `piece` starts out matched by position.
Status MatchHeader(const Names& header, const Names& columns, const FileLayout& layout, const CsvOptions& options,
                   CsvPiece& piece) {
  if (options.enforce_schema == true) return OkStatus();
  auto positions = FindAll(columns, header, layout.case_sensitive);
  const bool checks = options.enforce_schema.has_value();
  if (checks ? positions != piece.positions || header.size() != columns.size() : !positions && layout.inferred) {
    return SqlError(kDataError,
                    "Its header has the columns {}, but the schema has {}. To match them by position, set "
                    "the option `enforceSchema` to true.",
                    Excerpt(absl::StrJoin(header, ", ")), Excerpt(absl::StrJoin(columns, ", ")));
  }
  if (const auto first = layout.options.find(kFirstHeaderOption); !positions && first != layout.options.end()) {
    const Names reference = PayloadReader(first->second).ReadTexts();
    if (reference.size() == columns.size()) positions = FindAll(reference, header, layout.case_sensitive);
  }
  if (!positions) return OkStatus();
  piece.positions = *std::move(positions);
  piece.width = header.size();
  return OkStatus();
}

class CsvReader {
 public:
  CsvReader(CsvPiece& piece, const FileScan& scan, const CsvOptions& options, const BatchConsumer& consume)
      : piece_(piece), schema_(scan.layout.schema), options_(options), batcher_(scan, options.malformed, consume) {}

  Status Run() {
    const size_t round = kFieldsPerRound / (piece_.width + 1) + 16;
    while (true) {
      HEARTH_ASSIGN_OR_RETURN(const auto records, piece_.tokenizer.Next(std::min(round, batcher_.room())));
      HEARTH_RETURN_IF_ERROR(Parse(records));
      if (!records.empty() && !batcher_.full()) continue;
      HEARTH_ASSIGN_OR_RETURN(const bool more, batcher_.Flush());
      if (!more || records.empty()) return OkStatus();
    }
  }

 private:
  Status Parse(std::span<const CsvRecord> records) {
    bad_fields_.assign(records.size(), std::nullopt);
    for (RecordBatcher::Slot& slot : batcher_.slots()) ParseColumn(records, slot);
    for (size_t i = 0; i < records.size(); ++i) {
      if (!bad_fields_[i] && piece_.Fits(records[i])) {
        batcher_.AddGood(records[i].text.size());
      } else if (options_.malformed.action == MalformedPolicy::kFail) {
        return MalformedRecordError(piece_.input.LineNumberAt(records[i].text.data()),
                                    Describe(records[i], bad_fields_[i]));
      } else {
        batcher_.AddMalformed(records[i].text);
      }
    }
    return OkStatus();
  }

  void ParseColumn(std::span<const CsvRecord> records, RecordBatcher::Slot& slot) {
    const FieldParser parser(schema_[slot.field].type, options_.spelling);
    const size_t position = piece_.positions[slot.field];
    for (size_t i = 0; i < records.size(); ++i) {
      const std::span<const CsvField> fields = piece_.tokenizer.FieldsOf(records[i]);
      const auto text = position < fields.size() ? options_.blanks.ValueOf(fields[position]) : std::nullopt;
      if (text && parser.Append(*text, slot.builder)) continue;
      slot.builder.AppendNull();
      if (text && !bad_fields_[i]) bad_fields_[i] = slot.field;
    }
  }

  std::string Describe(const CsvRecord& record, std::optional<int> bad_field) const {
    const std::string_view hint = piece_.input.starts_file() ? "" : " (if values hold line breaks, set `multiLine`)";
    if (record.unclosed_quote) return absl::StrCat("a quote is not closed in ", Excerpt(record.text), hint);
    if (!piece_.Fits(record)) {
      return absl::StrCat(Excerpt(record.text), " has ", record.field_count, " fields when split at ",
                          Excerpt(options_.dialect.separator), " (option `sep`), and ", piece_.width, " are expected",
                          hint);
    }
    const Field& field = schema_[*bad_field];
    return absl::StrCat(Excerpt(piece_.tokenizer.FieldsOf(record)[piece_.positions[*bad_field]].text()),
                        " in the column `", field.name, "` is no ", field.type.ToSql(), hint);
  }

  CsvPiece& piece_;
  const Schema& schema_;
  const CsvOptions& options_;
  RecordBatcher batcher_;
  std::vector<std::optional<int>> bad_fields_;  // For each record of a round.
};

}  // namespace

StatusOr<CsvOptions> CsvOptions::From(const FileLayout& layout, const EvalContext& context) {
  OptionReader reader(layout.options);
  CsvOptions options{.dialect = CsvDialect::From(reader),
                     .spelling = FieldSpelling::From(reader, context, /*for_parsing=*/true),
                     .malformed = MalformedPolicy::From(reader, layout),
                     .header = reader.Flag("header"),
                     .skipped_lines = reader.Count("skipRows", 0),
                     .blanks = CsvBlanks::From(reader)};
  if (reader.Find("enforceSchema")) options.enforce_schema = reader.Flag("enforceSchema");
  HEARTH_RETURN_IF_ERROR(reader.status());
  return options;
}

StatusOr<std::unique_ptr<CsvPiece>> CsvPiece::Open(const FilePiece& piece, const FileLayout& layout,
                                                   const CsvOptions& options) {
  HEARTH_ASSIGN_OR_RETURN(TextInput input, TextInput::Open(piece, layout.options));
  auto result = std::make_unique<CsvPiece>(std::move(input), options.dialect);
  HEARTH_RETURN_IF_ERROR(result->tokenizer.SkipLines(options.skipped_lines));
  Names columns;
  for (size_t i = 0; i < layout.schema.size(); ++i) {
    if (i != options.malformed.column) columns.push_back(layout.schema[i].name);
  }
  result->positions.resize(result->width = columns.size());
  std::iota(result->positions.begin(), result->positions.end(), 0);
  if (options.header) {
    HEARTH_ASSIGN_OR_RETURN(const auto header, result->ReadHeader(piece, layout, options));
    if (header) HEARTH_RETURN_IF_ERROR(MatchHeader(*header, columns, layout, options, *result));
  }
  if (options.malformed.column)
    result->positions.insert(result->positions.begin() + *options.malformed.column, SIZE_MAX);
  return result;
}

StatusOr<std::optional<Names>> CsvPiece::ReadHeader(const FilePiece& piece, const FileLayout& layout,
                                                    const CsvOptions& options) {
  if (piece.begin == 0) return TakeHeader(tokenizer, options, layout.case_sensitive);
  HEARTH_ASSIGN_OR_RETURN(TextInput before, TextInput::Open({piece.file, 0, piece.begin}, layout.options));
  CsvTokenizer from_start(before, options.dialect);
  HEARTH_ASSIGN_OR_RETURN(std::optional<Names> header, TakeHeader(from_start, options, layout.case_sensitive));
  // Comments may push the header into a later piece.
  return header ? header : TakeHeader(tokenizer, options, layout.case_sensitive);
}

bool CsvPiece::Fits(const CsvRecord& record) const {
  if (record.unclosed_quote || record.field_count < width) return false;
  return std::ranges::all_of(tokenizer.FieldsOf(record).subspan(width),
                             [](const CsvField& extra) { return extra.size == 0; });
}

Names ColumnNames(std::span<const CsvField> header, const CsvOptions& options, bool case_sensitive) {
  std::map<std::string, int> uses;
  for (const CsvField& field : header) ++uses[Folded(field.text(), case_sensitive)];
  Names names;
  for (const CsvField& field : header) {
    if (!options.header || field.size == 0 || field.text() == options.blanks.null_text) {
      names.push_back(absl::StrCat("_c", names.size()));
    } else {
      const bool repeats = uses[Folded(field.text(), case_sensitive)] > 1;
      names.push_back(repeats ? absl::StrCat(field.text(), names.size()) : std::string(field.text()));
    }
  }
  return names;
}

StatusOr<int64_t> ReadCsv(const FilePiece& piece, const FileScan& scan, const EvalContext& context,
                          const BatchConsumer& consume) {
  HEARTH_ASSIGN_OR_RETURN(const CsvOptions options, CsvOptions::From(scan.layout, context));
  HEARTH_ASSIGN_OR_RETURN(const auto opened, CsvPiece::Open(piece, scan.layout, options));
  HEARTH_RETURN_IF_ERROR(CsvReader(*opened, scan, options, consume).Run());
  return opened->input.bytes_read();
}

}  // namespace hearth
