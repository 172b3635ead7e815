#include "worker/exec/keys/word_table.h"

#include <algorithm>
#include <atomic>
#include <numeric>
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
  }

  // The rows whose search starts at one of these slots.
  Rows StartingIn(size_t first_slot, size_t end_slot) {
    uint8_t inside[kRunRows + Buffer::kPadding];
    Simd().in_range(homes_, sizeof(uint32_t), count_, {Int128(first_slot), Int128(end_slot - 1)}, /*negate=*/false,
                    inside);
    const Rows rows = Marked(inside);
    for (const RowIndex row : rows) __builtin_prefetch(&slots_[homes_[row]], /*for writing*/ 1);
    return rows;
  }

  // Writes the ids of the rows that it settles, and returns the others. A free slot settles a row unless `inserting`.
  Rows Settle(RowIndex* ids, bool inserting) {
    for (const uint32_t home : std::span(homes_, count_)) __builtin_prefetch(&slots_[home]);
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
    const Rows unsettled = Marked(differs);
    // The search may go on into the next cache line.
    for (const RowIndex row : unsettled) __builtin_prefetch(slots + homes_[row] + (ids[row] == kNotFound ? 0 : 3));
    return unsettled;
  }

  // The slot that has row i's key, or else the free one where it belongs.
  size_t Locate(size_t i) const {
    const size_t at = LocateIn(i, homes_[i], slots_.size());
    return at < slots_.size() ? at : LocateIn(i, 0, slots_.size());
  }
  // The same, or `end_slot` if the search gets there.
  size_t LocateBefore(size_t i, size_t end_slot) const { return LocateIn(i, homes_[i], end_slot); }

  // For Build: puts row i into the slot that was located for it, or else notes the row there. Returns whether it is
  // new.
  bool Claim(size_t i, Slot& slot, RowIndex* ids) const {
    const bool is_new = slot.id == kNotFound;
    if (is_new) {
      slot = {signatures_[i], static_cast<RowIndex>(begin_ + i)};
    } else {
      ids[begin_ + i] = slot.id;
    }
    return is_new;
  }

  uint64_t signature(size_t i) const { return signatures_[i]; }

 private:
  Rows Marked(const uint8_t* mask) {
    const size_t count = Simd().count_mask(mask, count_);
    if (count > 0) Simd().mask_to_rows(mask, count_, count, marked_);
    return {marked_, count};
  }

  size_t LocateIn(size_t i, size_t at, size_t end_slot) const {
    for (; at < end_slot; ++at) {
      const Slot& slot = slots_[at];
      if (slot.id == kNotFound || (slot.signature == signatures_[i] && SameKey(i, slot.id))) break;
    }
    return at;
  }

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
  uint32_t homes_[kRunRows + Buffer::kPadding];
  RowIndex marked_[kRunRows + Buffer::kPadding];
};

Array<WordTable::Slot> WordTable::Allocate(size_t keys) {
  if (keys >= size_t{1} << 30) throw std::length_error("A hash table cannot hold over 2^30 keys.");
  // A table that fits the caches is kept emptier, which saves collisions. A larger one is kept small.
  constexpr size_t kFewKeys = 1 << 14;
  const size_t room = std::max(keys, 2 * room_);
  Array<Slot> old = std::exchange(slots_, Array<Slot>(2 * room + 6 * std::min(room, kFewKeys)));
  room_ = room;
  return old;
}

void WordTable::Reserve(size_t keys) {
  if (keys <= room_) return;
  const Array<Slot> old = Allocate(keys);
  const size_t capacity = slots_.size();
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
    if (begin >= 4 * kBatchRows) ThreadPool::Checkpoint();  // A table may be rebuilt all at once.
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

// Each thread fills some of the slots. A search that runs out of those is left over.
size_t WordTable::BuildShare(const KeyWords& keys, size_t first_slot, size_t end_slot, RowIndex* ids,
                             Array<RowIndex>& left_over) {
  std::memset(slots_.data() + first_slot, 0xff, (end_slot - first_slot) * sizeof(Slot));
  size_t distinct = 0;
  for (size_t begin = 0; begin < keys[0].size(); begin += kRunRows) {
    ThreadPool::Checkpoint();
    Run run(slots_, keys, keys, begin);
    for (const size_t i : run.StartingIn(first_slot, end_slot)) {
      const size_t at = run.LocateBefore(i, end_slot);
      at == end_slot ? left_over.Push(begin + i) : void(distinct += run.Claim(i, slots_[at], ids));
    }
  }
  return distinct;
}

size_t WordTable::Build(const KeyWords& keys, RowIndex* ids, ThreadPool* pool) {
  // Each share hashes all rows.
  constexpr size_t kRowsForEachShare = 1 << 15, kMostShares = 8;
  const size_t rows = keys[0].size();
  const size_t shares =
      std::clamp<size_t>(rows / kRowsForEachShare, 1, pool ? std::min<size_t>(pool->threads(), kMostShares) : 1);
  Allocate(rows);
  std::iota(ids, ids + rows, 0);
  std::vector<Array<RowIndex>> left_over(shares);
  std::atomic<size_t> distinct = 0;
  const auto build = [&](size_t share, int) {
    const size_t slots = slots_.size();
    distinct += BuildShare(keys, slots * share / shares, slots * (share + 1) / shares, ids, left_over[share]);
    return OkStatus();
  };
  // A share fails only for want of memory, or as its query has to stop.
  if (!(shares > 1 ? pool->ForEach(shares, build) : build(0, 0)).ok()) throw std::bad_alloc();
  for (const Array<RowIndex>& late : left_over) {
    for (const RowIndex* row = late.begin(); row != late.end();) {
      const size_t begin = *row;
      const Run run(slots_, keys, keys, begin);
      for (; row != late.end() && *row < begin + kRunRows; ++row)
        distinct += run.Claim(*row - begin, slots_[run.Locate(*row - begin)], ids);
    }
  }
  return distinct;
}

void WordTable::Find(const KeyWords& keys, const KeyWords& known, RowIndex* ids) const {
  for (size_t begin = 0; begin < keys[0].size(); begin += kRunRows) {
    Run run(slots_, keys, known, begin);
    for (const size_t i : run.Settle(ids, /*inserting=*/false)) ids[begin + i] = slots_[run.Locate(i)].id;
  }
}

}  // namespace hearth
