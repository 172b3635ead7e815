#include "client/advise.h"

#include "client/job_commands.h"
#include "client/statement.h"
#include "client/terminal.h"

namespace hearth::client {
namespace {

constexpr std::string_view kQuery = "SELECT kind, subject, evidence, statement, query_id FROM system.advice";

std::string Paragraph(const Batch& rows, size_t row) {
  const auto field = [&](size_t column) { return Printable(rows.columns[column]->ValueAt(row).text()); };
  const std::string statement = field(3);
  return absl::StrCat(field(1), " (", field(0), ")\n  ", field(2), "\n",
                      statement.empty() ? "" : absl::StrCat("\n    ", statement, "\n"));
}

}  // namespace

StatusOr<int> PrintAdvice(const SqlOptions& options) {
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, ConnectToCluster(options));
  // That fails soon if no master answers.
  HEARTH_RETURN_IF_ERROR(connection->Configure({}));
  if (options.format != OutputFormat::kTable) return RunStatement(*connection, kQuery, options.format).ok() ? 0 : 1;
  std::string text;
  HEARTH_RETURN_IF_ERROR(connection->Execute(kQuery, [&](const Schema&, const Batch& rows) {
    for (size_t row = 0; row < rows.rows; ++row) absl::StrAppend(&text, text.empty() ? "" : "\n", Paragraph(rows, row));
    return OkStatus();
  }));
  if (text.empty()) PrintNote("The recent queries give no reason to change anything.");
  HEARTH_RETURN_IF_ERROR(WriteOutput(text));
  return 0;
}

}  // namespace hearth::client
