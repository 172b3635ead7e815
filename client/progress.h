#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace hearth::client {

// A line on standard error, if that is a terminal. Erase it before anything else is printed.
class ProgressBar {
 public:
  void Draw(int64_t done, int64_t total, absl::Duration elapsed);
  void Erase();

 private:
  size_t drawn_ = 0;
};

}  // namespace hearth::client
