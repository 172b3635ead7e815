#include "client/statement.h"

#include "absl/strings/str_format.h"
#include "client/terminal.h"

namespace hearth::client {
namespace {

std::string FormatTime(absl::Duration time) {
  if (time >= absl::Seconds(1)) return absl::StrFormat("%.2f s", absl::ToDoubleSeconds(time));
  return absl::StrFormat("%.1f ms", absl::ToDoubleMilliseconds(time));
}

}  // namespace

Status StatementDisplay::OnRows(const Schema& schema, const Batch& rows, const absl::TimeZone& zone) {
  if (schema.empty()) return OkStatus();
  bar_.Erase();
  if (!printer_) printer_ = NewResultPrinter(format_, schema, zone);
  rows_ += rows.rows;
  text_.clear();
  printer_->Append(rows, text_);
  return WriteOutput(text_);
}

void StatementDisplay::OnProgress(int64_t done, int64_t total) {
  if (!printer_) bar_.Draw(done, total, absl::Now() - start_);
}

Status StatementDisplay::OnStatementEnd() {
  bar_.Erase();
  if (printer_) {
    text_.clear();
    printer_->Finish(text_);
    HEARTH_RETURN_IF_ERROR(WriteOutput(text_));
  }
  const std::string outcome = printer_ ? absl::StrCat(rows_, rows_ == 1 ? " row" : " rows") : "Done";
  PrintNote(absl::StrCat(outcome, " in ", FormatTime(absl::Now() - start_)));
  start_ = absl::Now();
  printer_.reset();
  rows_ = 0;
  return OkStatus();
}

void StatementDisplay::ShowFailure(const Status& error, std::string_view sql) {
  bar_.Erase();
  if (!HasClass(error, kOutputClosed)) PrintSqlError(error, sql);
}

Status RunStatement(Connection& connection, std::string_view sql, OutputFormat format) {
  StatementDisplay display(format);
  const Status status = connection.Execute(sql, display);
  if (!status.ok()) display.ShowFailure(status, sql);
  return status;
}

}  // namespace hearth::client
