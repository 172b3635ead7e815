#include "master/catalog/recovery.h"

#include <algorithm>
#include <filesystem>

#include "common/rpc/log.h"
#include "common/sources/files/write_log.h"
#include "master/catalog/folders.h"

namespace hearth {
namespace {

bool IsAt(const std::string& location, std::string_view target) {
  std::error_code ignored;
  if (!IsLocal(location)) return NormalizePath(location).value_or("") == target;
  return !location.empty() && std::filesystem::weakly_canonical(location, ignored).native() == target;
}

}  // namespace

Status RecoverWrites(const Metastore& metastore, const std::string& state_dir) {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<InterruptedWrite> writes, OpenWriteLog(state_dir + "/unfinished-writes"));
  for (const InterruptedWrite& write : writes) {
    const WriteRecord& record = write.record;
    bool finish = false, has_table = false, in_database = false;
    for (const Database& database : metastore.Databases()) {
      in_database |= IsAt(database.location, ParentOf(record.target));
      for (const TablePtr& table : metastore.TablesIn(database.name)) {
        if (!record.table_micros || !IsAt(table->location(), record.target)) continue;
        has_table = true;
        finish |= table->created_micros == record.table_micros;
      }
    }
    const Status status = Settle(write, finish);
    if (status.ok()) {
      LogInfo("Settled an unfinished write to ", record.target, ".");
      // It was made for a managed table that never came to be.
      if (record.table_micros && in_database && !has_table) RemoveFolderIfEmpty(record.target);
    } else if (finish) {
      return AppendToMessage(status, absl::StrCat(" The table at ", record.target,
                                                  " needs that to finish its last write. To start without, remove ",
                                                  write.record_file, "."));
    } else {
      LogWarning("An unfinished write to ", record.target, " waits for the next start. ", FormatError(status));
    }
  }
  return OkStatus();
}

}  // namespace hearth
