#pragma once

#include "common/sources/files/old_calendar.h"
#include "common/sources/parquet/footer.h"

namespace hearth {

// The calendar of one column, by what the file says of its writer, or else by the options.
StatusOr<FileCalendar> CalendarOf(const parquet::FileMetaData& file, const ParquetFooter::Column& column,
                                  const Options& options, const absl::TimeZone& session_zone);

}  // namespace hearth
