#include "worker/exec/keys/word_table.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "common/simd/widest.h"
#include "worker/exec/thread_pool.h"

namespace hearth {
namespace {

// The slots of so many rows stay in the processor's first cache.
constexpr size_t kRunRows = 256;

// One to one, and with no wide product, so that vectors can compute it.
uint64_t Mix(uint64_t word) {
  word = (word ^ word >> 32) * 0x9e3779b97f4a7c15;
  return (word ^ word >> 32) * 0xd6e8feb86659fd93;
}

// Grows with the hash, so that moving to a larger table writes in order.
uint32_t HomeOf(uint64_t signature, uint32_t slots) { return (Mix(signature) >> 32) * slots >> 32; }

}  // namespace

// Looks up some neighbouring rows. Most are settled by their first slot, in loops that have no branch to mispredict and
// whose cache misses overlap. The others are left `unsettled`, for Locate.
class WordTable::Run {
 public:
  Run(std::span<const Slot> slots, const KeyWords& keys, const KeyWords& known, size_t begin)
      : slots_(slots), keys_(keys), known_(known), begin_(begin), count_(std::min(kRunRows, keys[0].size() - begin)) {
    signatures_ = keys[0].data() + begin;
    for (size_t word = 1; word < keys.size(); ++word) {
      const uint64_t* next = keys[word].data() + begin;
      FillWith(hashes_, count_, [next, so_far = signatures_](size_t i) { return Mix(so_far[i]) + next[i]; });
      signatures_ = hashes_;
    }
    FillWith(homes_, count_, [of = signatures_, size = slots.size()](size_t i) { return HomeOf(of[i], size); });
    for (const uint32_t home : std::span(homes_, count_)) __builtin_prefetch(&slots[home]);
  }

  // Writes the ids of the rows that it settles, and returns the others. A free slot settles a row unless `inserting`.
  Rows Settle(RowIndex* ids, bool inserting) {
    ids += begin_;
    uint8_t differs[kRunRows + Buffer::kPadding];
    const Slot* slots = slots_.data();
    const uint64_t* signatures = signatures_;
    const size_t count = count_;
    for (size_t i = 0; i < count; ++i) {
      const Slot& slot = slots[homes_[i]];
      ids[i] = slot.id;
      differs[i] = slot.signature != signatures[i];
    }
    // The signature and all words but the last determine the last.
    for (size_t word = 0; word + 1 < keys_.size() && !known_[0].empty(); ++word) {
      const uint64_t *wanted = keys_[word].data() + begin_, *stored = known_[word].data();
      for (size_t i = 0; i < count; ++i) {
        const RowIndex candidate = ids[i] & -RowIndex((ids[i] != kNotFound) & !differs[i]);
        differs[i] |= stored[candidate] != wanted[i];
      }
    }
    FillWith(differs, count, [ids, inserting, differs = +differs](size_t i) -> uint8_t {
      const uint8_t is_free = ids[i] == kNotFound;
      return (is_free & inserting) | (differs[i] & ~is_free);
    });
    const size_t left = Simd().count_mask(differs, count);
    if (left > 0) Simd().mask_to_rows(differs, count, left, unsettled_);
    // The search may go on into the next cache line.
    for (size_t i = 0; i < left; ++i) {
      const size_t row = unsettled_[i];
      __builtin_prefetch(slots + homes_[row] + (ids[row] == kNotFound ? 0 : 3));
    }
    return {unsettled_, left};
  }

  // The slot that has row i's key, or else the free one where it belongs.
  size_t Locate(size_t i) const {
    for (size_t at = homes_[i];; at = at + 1 == slots_.size() ? 0 : at + 1) {
      const Slot& slot = slots_[at];
      if (slot.id == kNotFound || (slot.signature == signatures_[i] && SameKey(i, slot.id))) return at;
    }
  }

  uint64_t signature(size_t i) const { return signatures_[i]; }

 private:
  bool SameKey(size_t i, RowIndex id) const {
    for (size_t word = 0; word + 1 < keys_.size(); ++word) {
      if (known_[word][id] != keys_[word][begin_ + i]) return false;
    }
    return true;
  }

  const std::span<const Slot> slots_;
  const KeyWords& keys_;
  const KeyWords& known_;
  const size_t begin_;
  const size_t count_;
  const uint64_t* signatures_;
  uint64_t hashes_[kRunRows];
  uint32_t homes_[kRunRows];
  RowIndex unsettled_[kRunRows + Buffer::kPadding];
};

void WordTable::Reserve(size_t keys) {
  if (keys <= room_) return;
  if (keys >= size_t{1} << 30) throw std::length_error("A hash table cannot hold over 2^30 keys.");
  // A table that fits the caches is kept emptier, which saves collisions. A larger one is kept small.
  constexpr size_t kFewKeys = 1 << 14;
  const size_t room = std::max(keys, 2 * room_), capacity = 2 * room + 6 * std::min(room, kFewKeys);
  const Array<Slot> old = std::exchange(slots_, Array<Slot>(capacity));
  room_ = room;
  Slot* slots = slots_.data();
  std::memset(slots, 0xff, capacity * sizeof(Slot));
  Slot taken[kRunRows];
  for (size_t begin = 0; begin < old.size(); begin += kRunRows) {
    size_t count = 0;
    for (const Slot& slot : std::span(old).subspan(begin, std::min(kRunRows, old.size() - begin))) {
      taken[count] = slot;
      count += slot.id != kNotFound;
    }
    for (const Slot& slot : std::span(taken, count)) {
      size_t at = HomeOf(slot.signature, capacity);
      while (slots[at].id != kNotFound) at = at + 1 == capacity ? 0 : at + 1;
      slots[at] = slot;
    }
  }
}

void WordTable::Insert(const KeyWords& keys, KeyWords& known, RowIndex* ids, Array<RowIndex>& new_rows) {
  for (size_t begin = 0; begin < keys[0].size(); begin += kRunRows) {
    if (begin >= 4 * kBatchRows) ThreadPool::Checkpoint();  // A join's build side comes all at once.
    Reserve(known[0].size() + std::min(kRunRows, keys[0].size() - begin));
    Run run(slots_, keys, known, begin);
    for (const size_t i : run.Settle(ids, /*inserting=*/true)) {
      Slot& slot = slots_[run.Locate(i)];
      if (slot.id == kNotFound) {
        slot = {run.signature(i), static_cast<RowIndex>(known[0].size())};
        for (size_t word = 0; word < keys.size(); ++word) known[word].Push(keys[word][begin + i]);
        new_rows.Push(begin + i);
      }
      ids[begin + i] = slot.id;
    }
  }
}

void WordTable::Find(const KeyWords& keys, const KeyWords& known, RowIndex* ids) const {
  for (size_t begin = 0; begin < keys[0].size(); begin += kRunRows) {
    Run run(slots_, keys, known, begin);
    for (const size_t i : run.Settle(ids, /*inserting=*/false)) ids[begin + i] = slots_[run.Locate(i)].id;
  }
}

}  // namespace hearth
