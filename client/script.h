#pragma once

#include <string_view>
#include <vector>

#include "common/base/error.h"

namespace hearth::client {

// The statements of some text, which must outlive this.
class Script {
 public:
  // `file` names the text in messages, and may be empty.
  Script(std::string_view text, std::string_view file);

  const std::vector<std::string_view>& statements() const { return statements_; }
  // For a run that `status` or a signal ended at statement `index`. After a failure, says where that is.
  int ExitCode(const Status& status, size_t index) const;

 private:
  std::string_view text_;
  std::string_view file_;
  std::vector<std::string_view> statements_;
};

}  // namespace hearth::client
