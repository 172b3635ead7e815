#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "common/functions/builtins.h"
#include "common/settings/settings.h"
#include "common/sources/source.h"
#include "tests/fuzz/fuzz.h"

namespace hearth {

inline Status ReadAllRows(const SourceSpec& spec) {
  static const Settings settings;
  const EvalContext eval{.functions = &Builtins()};
  HEARTH_ASSIGN_OR_RETURN(const SourcePtr source, OpenSource(spec, {settings, eval}));
  ScanRequest request;
  for (const Field& field : source->schema()) {
    request.fields.push_back(request.output.size());
    request.output.push_back({NewColumnId(), field.name, field.type});
  }
  HEARTH_ASSIGN_OR_RETURN(const PlannedScan scan, source->PlanScan(request, {settings, eval}));
  const auto check = [&](const Batch& batch) {
    CHECK(batch.columns.size() == request.fields.size());
    for (const ColumnPtr& column : batch.columns) {
      CHECK(column->size == batch.rows);
      for (size_t row = 0; row < batch.rows; ++row) column->ValueAt(row);
    }
    return true;
  };
  for (const Split& split : scan.job.splits) {
    HEARTH_RETURN_IF_ERROR(ReadSplit(scan.job, split, eval, Cancellation(), check).status());
  }
  return OkStatus();
}

// The input is lines of the form option=value, an empty line, and the file. Only the `allowed` options are passed on,
// so that none can name another file or a server. With "typed", the file is read as `schema`.
inline void FuzzTextFile(const std::string& format, std::initializer_list<std::string_view> allowed,
                         const Schema& schema, std::string_view input) {
  const std::string path = std::filesystem::absolute(absl::StrCat("input-", getpid()));
  SourceSpec spec{.format = format, .paths = {path}};
  for (std::string_view line; !(line = TakeLine(input)).empty();) {
    if (line == "typed") spec.schema = schema;
    const std::string_view name = line.substr(0, line.find('='));
    if (name != line && std::ranges::contains(allowed, name)) spec.options.emplace(name, line.substr(name.size() + 1));
  }
  std::ofstream(path, std::ios::binary) << input;
  CheckNotInternal(ReadAllRows(spec));
  std::filesystem::remove(path);
}

}  // namespace hearth
