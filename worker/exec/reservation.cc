#include "worker/exec/reservation.h"

#include <algorithm>
#include <mutex>

#include "common/memory/budget.h"

namespace hearth {
namespace {

std::mutex mutex;
size_t reserved = 0;

}  // namespace

// Several operators hold rows at once, and growing a table needs it twice.
size_t Reservation::Largest() { return MemoryLimit() / 6; }

Reservation::~Reservation() {
  const std::lock_guard lock(mutex);
  reserved -= bytes_;
}

bool Reservation::Grow(size_t bytes) {
  if (bytes > Largest()) return false;
  // Pieces would not be much smaller than this, so a small query never works in pieces because of a large one.
  const bool is_small = bytes <= Largest() / 16;
  const size_t wanted = std::min(bytes + bytes / 8, Largest());
  const std::lock_guard lock(mutex);
  if (wanted <= bytes_) return true;
  if (!is_small && reserved + wanted - bytes_ > static_cast<size_t>(MemoryLimit() / 2)) return false;
  reserved += wanted - bytes_.exchange(wanted);
  return true;
}

}  // namespace hearth
