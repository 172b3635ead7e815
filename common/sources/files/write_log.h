#pragma once

#include "common/sources/files/staged_write.h"

// The records of the writes in progress, by which those that a crash cut short are settled. They are kept in the state
// folder. A process without one keeps a local write's record in its staging folder, under a lock.
namespace hearth {

// The record of one write, which stays on the disk until Remove.
class LoggedWrite {
 public:
  // Also makes the staging folder.
  static StatusOr<std::unique_ptr<LoggedWrite>> Begin(const StagedWrite& write);
  LoggedWrite(const LoggedWrite&) = delete;
  explicit LoggedWrite(std::string path) : path_(std::move(path)) {}
  ~LoggedWrite() { Unlock(); }

  // With the staging folder.
  Status Remove(const StagedWrite& write);

 private:
  void Unlock();

  const std::string path_;  // Empty if there is no place for it.
  int file_ = -1;
};

struct InterruptedWrite {
  std::string record_file;
  WriteRecord record;
};

// From now on, records go into `folder`. Returns those that it holds. Call it before any write.
StatusOr<std::vector<InterruptedWrite>> OpenWriteLog(const std::string& folder);
// Leaves the write whole or absent, and nothing else of it. With `finish`, it is whole.
Status Settle(const InterruptedWrite& write, bool finish);
// Those of this user's dead processes on this machine that have no state folder, and that staged in a local `folder`.
void SettleAbandonedWrites(const std::string& folder);

}  // namespace hearth
