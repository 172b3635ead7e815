#include "master/connect/upload_quota.h"

namespace hearth::connect {

UploadQuota UploadQuota::ForNewSession() const {
  UploadQuota quota = *this;
  quota.in_session_ = std::make_shared<std::atomic<int64_t>>();
  return quota;
}

StatusOr<std::shared_ptr<void>> UploadQuota::Hold(std::shared_ptr<const void> value, int64_t bytes) const {
  const bool session_is_full = (*in_session_ += bytes) > bytes_for_a_session();
  const bool all_is_full = (*in_all_ += bytes) > bytes_in_all_;
  std::shared_ptr<void> counted(nullptr, [quota = *this, value = std::move(value), bytes](void*) {
    *quota.in_session_ -= bytes;
    *quota.in_all_ -= bytes;
  });
  if (!session_is_full && !all_is_full) return counted;
  return SqlError(kLimitExceeded,
                  "The master keeps at most {} MB of uploaded and checkpointed rows for {}. Read the rows from files, "
                  "stop sessions that are done, or raise hearth-master --upload-memory.",
                  (session_is_full ? bytes_for_a_session() : bytes_in_all_) >> 20,
                  session_is_full ? "one session" : "all sessions together");
}

}  // namespace hearth::connect
