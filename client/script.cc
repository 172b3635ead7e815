#include "client/script.h"

#include <algorithm>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/interrupts.h"
#include "client/output.h"
#include "client/terminal.h"
#include "master/sql/parser.h"

namespace hearth::client {

Script::Script(std::string_view text, std::string_view file) : text_(absl::StripPrefix(text, "\uFEFF")), file_(file) {
  SplitScript split = SplitStatements(text_);
  if (!split.rest.empty()) split.statements.push_back(split.rest);
  for (const std::string_view statement : split.statements) {
    statements_.push_back(absl::StripAsciiWhitespace(statement));
  }
}

int Script::ExitCode(const Status& status, size_t index) const {
  constexpr int kSignalExitBase = 128;
  if (const int signal = Interrupts::TakeSignal()) return kSignalExitBase + signal;
  if (HasClass(status, kOutputClosed)) return kSignalExitBase + SIGPIPE;
  if (status.ok()) return 0;
  if (statements_.size() > 1 && index < statements_.size()) {
    const auto line = 1 + std::count(text_.data(), statements_[index].data(), '\n');
    PrintNote(
        absl::StrCat("Stopped at the statement that begins on line ", line, file_.empty() ? "" : " of ", file_, "."));
  }
  return 1;
}

}  // namespace hearth::client
