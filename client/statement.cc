#include "client/statement.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/terminal.h"

namespace hearth::client {
namespace {

bool HasTimestamps(const Schema& fields) {
  return std::ranges::any_of(fields, [](const Field& field) {
    return field.type.Is(TypeId::kTimestamp) || (field.type.IsNested() && HasTimestamps(field.type.fields()));
  });
}

std::string FormatTime(absl::Duration time) {
  if (time >= absl::Seconds(1)) return absl::StrFormat("%.2f s", absl::ToDoubleSeconds(time));
  return absl::StrFormat("%.1f ms", absl::ToDoubleMilliseconds(time));
}

}  // namespace

Status RunStatement(Connection& connection, std::string_view sql, OutputFormat format) {
  const absl::Time start = absl::Now();
  std::unique_ptr<ResultPrinter> printer;
  std::string text;
  size_t count = 0;
  Status status = connection.Execute(sql, [&](const Schema& schema, const Batch& rows) -> Status {
    if (schema.empty()) return OkStatus();
    if (!printer) {
      HEARTH_ASSIGN_OR_RETURN(const auto zone, HasTimestamps(schema) ? connection.TimeZone() : absl::UTCTimeZone());
      printer = NewResultPrinter(format, schema, zone);
    }
    count += rows.rows;
    text.clear();
    printer->Append(rows, text);
    return WriteOutput(text);
  });
  if (status.ok() && printer) {
    text.clear();
    printer->Finish(text);
    status = WriteOutput(text);
  }
  if (status.ok()) {
    const std::string outcome = printer ? absl::StrCat(count, count == 1 ? " row" : " rows") : "Done";
    PrintNote(absl::StrCat(outcome, " in ", FormatTime(absl::Now() - start)));
  } else if (!HasClass(status, kOutputClosed)) {
    PrintSqlError(status, sql);
  }
  return status;
}

}  // namespace hearth::client
