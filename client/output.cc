#include "client/output.h"

#include <unistd.h>

#include <cstdio>

#include "absl/strings/str_replace.h"
#include "client/table_printer.h"
#include "client/terminal.h"
#include "common/functions/formats/json_printer.h"
#include "common/functions/text/values.h"
#include "master/daemon/local_files.h"

namespace hearth::client {
namespace {

// RFC 4180, with a header. NULL is an empty field, and the empty string is "".
class CsvPrinter final : public ResultPrinter {
 public:
  CsvPrinter(Schema schema, absl::TimeZone zone) : schema_(std::move(schema)), zone_(zone) {}

  void Append(const Batch& rows, std::string& out) override {
    if (!std::exchange(started_, true)) AppendHeader(out);
    for (size_t row = 0; row < rows.rows; ++row) {
      for (size_t i = 0; i < schema_.size(); ++i) {
        if (!rows.columns[i]->IsNull(row)) {
          const size_t start = out.size();
          AppendValueText(*rows.columns[i], row, schema_[i].type, zone_, TextStyle::kShow, out);
          if (!schema_[i].type.IsNumeric()) QuoteFrom(start, out);
        }
        out += Separator(i);
      }
    }
  }

 private:
  void AppendHeader(std::string& out) const {
    for (size_t i = 0; i < schema_.size(); ++i) {
      const size_t start = out.size();
      QuoteFrom(start, out += schema_[i].name);
      out += Separator(i);
    }
  }

  char Separator(size_t column) const { return column + 1 < schema_.size() ? ',' : '\n'; }

  static void QuoteFrom(size_t start, std::string& out) {
    const std::string_view field = std::string_view(out).substr(start);
    const auto special = [](char c) { return c == ',' || c == '"' || c == '\n' || c == '\r'; };
    if (!field.empty() && std::ranges::none_of(field, special)) return;
    out.replace(start, field.size(), absl::StrCat("\"", absl::StrReplaceAll(field, {{"\"", "\"\""}}), "\""));
  }

  const Schema schema_;
  const absl::TimeZone zone_;
  bool started_ = false;
};

// One object on each line.
class JsonLinesPrinter final : public ResultPrinter {
 public:
  JsonLinesPrinter(Schema schema, absl::TimeZone zone)
      : printer_(Type::Struct(std::move(schema)),
                 {.spelling = {.zone = zone, .prints_micros = false}, .skips_null_fields = false}) {}

  void Append(const Batch& rows, std::string& out) override {
    for (size_t row = 0; row < rows.rows; ++row) {
      printer_.AppendObject(rows.columns, row, out);
      out += '\n';
    }
  }

 private:
  const JsonPrinter printer_;
};

}  // namespace

std::unique_ptr<ResultPrinter> NewResultPrinter(OutputFormat format, Schema schema, absl::TimeZone zone) {
  if (format == OutputFormat::kCsv) return std::make_unique<CsvPrinter>(std::move(schema), zone);
  if (format == OutputFormat::kJson) return std::make_unique<JsonLinesPrinter>(std::move(schema), zone);
  return NewTablePrinter(std::move(schema), zone, TerminalWidth(STDOUT_FILENO));
}

Status WriteOutput(std::string_view text) {
  std::string printable;
  if (isatty(STDOUT_FILENO)) text = printable = Printable(text, /*keep_line_breaks=*/true);
  if (fwrite(text.data(), 1, text.size(), stdout) == text.size() && fflush(stdout) == 0) return OkStatus();
  if (errno == EINTR) return SqlError(kCancelled, "The query was cancelled.");
  return errno == EPIPE ? SqlError(kOutputClosed, "The output was closed.") : FileError("write", "the output");
}

}  // namespace hearth::client
