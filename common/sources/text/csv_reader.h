#pragma once

#include "common/functions/formats/fields.h"
#include "common/sources/text/csv_tokenizer.h"
#include "common/sources/text/records.h"

namespace hearth {

// An option that Inspect adds, and no user can: the first file's header, to which a given schema applies by position.
inline constexpr char kFirstHeaderOption[] = "#header";

struct CsvOptions {
  CsvDialect dialect;
  FieldSpelling spelling;
  MalformedPolicy malformed;
  bool header = false;
  int64_t skipped_lines = 0;
  CsvBlanks blanks;
  std::optional<bool> enforce_schema;

  static StatusOr<CsvOptions> From(const FileLayout& layout, const EvalContext& context);
};

// The records of a piece of a CSV file, and how their fields map to the schema.
class CsvPiece {
 public:
  // The arguments must outlive it.
  static StatusOr<std::unique_ptr<CsvPiece>> Open(const FilePiece& piece, const FileLayout& layout,
                                                  const CsvOptions& options);
  CsvPiece(TextInput input, const CsvDialect& dialect) : input(std::move(input)), tokenizer(this->input, dialect) {}

  // Fields past the last column are tolerated if they are empty.
  bool Fits(const CsvRecord& record) const;

  TextInput input;
  CsvTokenizer tokenizer;
  std::vector<size_t> positions;  // For each column of the schema, among a record's fields.
  size_t width = 0;

 private:
  // The file's column names. Moves past the header if this piece has it.
  StatusOr<std::optional<std::vector<std::string>>> ReadHeader(const FilePiece& piece, const FileLayout& layout,
                                                               const CsvOptions& options);
};

// Names for the fields of a header, as Spark makes them up where they are missing or repeat.
std::vector<std::string> ColumnNames(std::span<const CsvField> header, const CsvOptions& options, bool case_sensitive);

StatusOr<int64_t> ReadCsv(const FilePiece& piece, const FileScan& scan, const EvalContext& context,
                          const BatchConsumer& consume);

}  // namespace hearth
