#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "absl/log/check.h"
#include "common/base/error.h"
#include "common/memory/budget.h"

namespace hearth {

// Each fuzzer defines this. It must return for any input, and CHECK what it expects.
void Fuzz(std::string_view input);

// Cuts off the text before the first line feed.
inline std::string_view TakeLine(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

// Bad input is never the engine's fault.
inline void CheckNotInternal(const Status& status) {
  CHECK(status.ok() || DetailsOf(status).name != kInternalError.name) << status;
}

}  // namespace hearth

// A program includes this header once.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  constexpr int64_t kBudget = 64 << 20;
  hearth::SetMemoryLimit(kBudget);
  hearth::Fuzz({data, size});
  return 0;
}
