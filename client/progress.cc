#include "client/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/terminal.h"

namespace hearth::client {

void ProgressBar::Draw(int64_t done, int64_t total, absl::Duration elapsed) {
  constexpr int kCells = 30;
  const std::optional<size_t> columns = TerminalWidth(STDERR_FILENO);
  if (!columns) return;
  const int64_t percent = std::clamp<int64_t>(100 * done / std::max<int64_t>(total, 1), 0, 99);
  std::string line = absl::StrFormat("%2d%% [%-*s] %d s", percent, kCells, std::string(percent * kCells / 100, '#'),
                                     absl::ToInt64Seconds(elapsed));
  // A line that wraps could not be drawn over.
  drawn_ = std::min(line.size(), *columns - 1);
  line.resize(drawn_);
  fprintf(stderr, "\r%s", line.c_str());
}

void ProgressBar::Erase() {
  // Two more, for the ^C that the terminal may have echoed.
  if (drawn_ > 0) fprintf(stderr, "\r%*s\r", static_cast<int>(std::exchange(drawn_, 0) + 2), "");
}

}  // namespace hearth::client
