#pragma once

#include <atomic>
#include <memory>

#include "common/base/error.h"

namespace hearth::connect {

// Bounds the rows that the master keeps for its sessions: uploads and checkpoints. Copies share their count.
// Thread-safe.
class UploadQuota {
 public:
  explicit UploadQuota(int64_t bytes_in_all) : bytes_in_all_(bytes_in_all) {}

  int64_t bytes_for_a_session() const { return bytes_in_all_ / 2; }
  // The same quota, with a count of its own for one session.
  UploadQuota ForNewSession() const;

  // `value`, which now counts for so many bytes until its last copy goes.
  template <typename T>
  StatusOr<std::shared_ptr<T>> Count(std::shared_ptr<T> value, int64_t bytes) const {
    HEARTH_ASSIGN_OR_RETURN(const std::shared_ptr<void> counted, Hold(value, bytes));
    return std::shared_ptr<T>(counted, value.get());
  }

 private:
  using Counter = std::shared_ptr<std::atomic<int64_t>>;

  StatusOr<std::shared_ptr<void>> Hold(std::shared_ptr<const void> value, int64_t bytes) const;

  int64_t bytes_in_all_;
  Counter in_all_ = std::make_shared<std::atomic<int64_t>>();
  Counter in_session_;
};

}  // namespace hearth::connect
