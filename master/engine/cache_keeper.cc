#include "master/engine/cache_keeper.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/memory/scratch_file.h"
#include "common/rpc/log.h"
#include "master/engine/cache_mover.h"

namespace hearth {
namespace {

using Copy = CacheContents::Copy;
using Part = CacheContents::Part;

constexpr absl::Duration kTick = absl::Milliseconds(100);
// Workers tend to come several at a time, and moving rows once for all of them is cheaper.
constexpr absl::Duration kSettlingTime = absl::Seconds(1);
// A move that finds no room may have copied much in vain.
constexpr absl::Duration kRestWithoutRoom = absl::Seconds(10);

template <typename Test>
bool AnyCopy(const CacheContents& contents, const Test& test) {
  return std::ranges::any_of(contents.parts, [&](const Part& part) { return std::ranges::any_of(part.copies, test); });
}

template <typename Test>
void ForgetCopies(CacheEntry& entry, const CacheContentsPtr& contents, const Test& test) {
  if (!AnyCopy(*contents, test)) return;
  CacheContents fewer = *contents;
  for (Part& part : fewer.parts) std::erase_if(part.copies, test);
  entry.Replace(contents, std::move(fewer));
}

}  // namespace

CacheKeeper::CacheKeeper(Cluster& cluster, const CacheManager& caches)
    : cluster_(cluster), caches_(caches), thread_([this] { Run(); }) {}

CacheKeeper::~CacheKeeper() {
  cancellation_.Cancel();
  stopping_.Notify();
}

void CacheKeeper::Run() {
  int64_t changes = 0;
  absl::Time changed = absl::Now();
  absl::Time next_round = changed;
  while (!stopping_.WaitForNotificationWithTimeout(kTick)) {
    if (const int64_t latest = cluster_.changes(); std::exchange(changes, latest) != latest) {
      next_round = changed = absl::Now();
    }
    if (absl::Now() < next_round) continue;
    const bool settled = absl::Now() - changed >= std::min(kSettlingTime, cluster_.worker_timeout() / 4);
    absl::Duration rest = settled ? kSettlingTime : absl::ZeroDuration();
    bool complete = true;
    for (const auto& entry : caches_.entries()) {
      const StatusOr<bool> tended = Tend(*entry, settled);
      complete &= tended.value_or(true);
      if (tended.ok() || cancellation_.cancelled()) continue;
      LogWarning("Cannot move ", entry->label(), " yet. ", DetailsOf(tended.status()).message);
      for (const WorkerId worker : Audit().failed_disks) cluster_.SetAside(worker);
      const bool no_room = HasClass(tended.status(), kSpillFailed) || HasClass(tended.status(), kOutOfMemory);
      rest = std::max(rest, no_room ? kRestWithoutRoom : kSettlingTime);
    }
    if (complete) tended_changes_ = changes;
    next_round = absl::Now() + rest;
  }
}

Status CacheKeeper::AwaitMoves(const Cancellation& cancellation) const {
  for (const int64_t changes = cluster_.changes(); tended_changes_ < changes; absl::SleepFor(kTick / 10)) {
    HEARTH_RETURN_IF_ERROR(cancellation.Check());
  }
  return OkStatus();
}

StatusOr<bool> CacheKeeper::Tend(CacheEntry& entry, bool settled) try {
  const CacheContentsPtr contents = entry.contents();
  if (!contents || cluster_.ExpectsWorkers()) return true;
  const Members members = cluster_.Enlist(contents->Holders());
  const WorkerIds staying = Staying(members);
  const auto is_lost = [&](const Copy& copy) { return !members.contains(copy.worker); };
  const auto leaves = [&](const Copy& copy) { return !std::ranges::binary_search(staying, copy.worker); };
  size_t fewest_copies = staying.size();
  bool whole = true;
  for (const Part& part : contents->parts) {
    whole &= !std::ranges::all_of(part.copies, is_lost);
    fewest_copies = std::min<size_t>(fewest_copies, std::ranges::count_if(part.copies, std::not_fn(leaves)));
  }
  if (staying.empty() || (!whole && !contents->recipe_cores)) {
    ForgetCopies(entry, contents, [&](const Copy& copy) { return is_lost(copy) || members.at(copy.worker)->leaving; });
    return true;
  }

  const bool holds_up_a_drain = AnyCopy(*contents, [&](const Copy& copy) { return leaves(copy) && !is_lost(copy); });
  const bool lacks_replicas = fewest_copies < std::min<size_t>(std::max(entry.level.replication, 1), staying.size());
  const bool has_newcomers = !std::ranges::includes(contents->spread_over, staying);
  if (!holds_up_a_drain && !(settled && whole && (lacks_replicas || has_newcomers))) {
    if (settled) ForgetCopies(entry, contents, is_lost);
    return true;
  }
  HEARTH_ASSIGN_OR_RETURN(CacheContents moved, MoveParts(cluster_, members, entry, *contents,
                                                         HomesOfParts(*contents, staying), cancellation_));
  moved.spread_over = staying;
  const std::string holders = absl::StrJoin(moved.Holders(), ", ");
  if (!entry.Replace(contents, std::move(moved))) return false;
  LogInfo("Placed ", entry.label(), " on workers ", holders, ".");
  return true;
} catch (...) {
  return CurrentExceptionToStatus();
}

Cluster::Poll CacheKeeper::Audit() {
  // Copies that are made during the poll must not be judged by it.
  std::vector<std::pair<std::shared_ptr<CacheEntry>, CacheContentsPtr>> known;
  for (const auto& entry : caches_.entries()) known.emplace_back(entry, entry->contents());
  Cluster::Poll poll = cluster_.PollWorkers();
  for (const auto& [entry, contents] : known) {
    if (!contents) continue;
    ForgetCopies(*entry, contents, [&](const Copy& copy) {
      const auto answer = poll.slots.find(copy.worker);
      if (answer == poll.slots.end()) return false;
      const std::vector<int32_t>& readable = answer->second[contents->generation];
      return !std::ranges::all_of(copy.slots, [&](int32_t slot) { return std::ranges::binary_search(readable, slot); });
    });
  }
  return poll;
}

}  // namespace hearth
