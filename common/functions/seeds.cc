#include "common/functions/seeds.h"

#include "absl/hash/hash.h"
#include "absl/random/random.h"

namespace hearth {
namespace {

thread_local uint64_t* innermost = nullptr;

}  // namespace

int64_t DrawSeed() { return static_cast<int64_t>(innermost ? absl::HashOf((*innermost)++) : absl::BitGen()()); }

RepeatableSeeds::RepeatableSeeds(std::optional<uint64_t> start) : state_(start), outer_(innermost) {
  if (state_) innermost = &*state_;
}

RepeatableSeeds::~RepeatableSeeds() { innermost = outer_; }

}  // namespace hearth
