#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace hearth {

using absl::OkStatus;
using absl::Status;
using absl::StatusOr;

// Decides which exception a Spark client raises.
enum class ErrorKind {
  kAnalysis,
  kParse,
  kIllegalArgument,
  kArithmetic,
  kNumberFormat,
  kDateTime,
  kArrayIndex,
  kNoSuchElement,
  kUnsupported,
  kRuntime,
  kExecution,
};

// One of Spark's error conditions, or one of ours. Declare each next to the code that raises it.
struct ErrorClass {
  std::string_view name;
  std::string_view sql_state;
  ErrorKind kind;
};

inline constexpr ErrorClass kInternalError{"INTERNAL_ERROR", "XX000", ErrorKind::kExecution};
inline constexpr ErrorClass kUnsupportedFeature{"UNSUPPORTED_FEATURE", "0A000", ErrorKind::kAnalysis};
inline constexpr ErrorClass kCancelled{"OPERATION_CANCELED", "HY008", ErrorKind::kExecution};
inline constexpr ErrorClass kOutOfMemory{"UNABLE_TO_ACQUIRE_MEMORY", "53200", ErrorKind::kExecution};
inline constexpr ErrorClass kLimitExceeded{"LIMIT_EXCEEDED", "54000", ErrorKind::kAnalysis};
inline constexpr ErrorClass kArithmeticOverflow{"ARITHMETIC_OVERFLOW", "22003", ErrorKind::kArithmetic};

// An error taken apart, to send it to another process or to show it.
struct ErrorDetails {
  std::string name;
  std::string sql_state;
  ErrorKind kind = ErrorKind::kExecution;
  std::string message;
};

Status ToStatus(const ErrorDetails& details);
// A status that has no class counts as kInternalError.
ErrorDetails DetailsOf(const Status& status);
bool HasClass(const Status& status, const ErrorClass& error);
// "[CLASS] Message. SQLSTATE: 42P01"
std::string FormatError(const Status& status);
// The same error, with `text` after its message.
Status AppendToMessage(const Status& status, std::string_view text);

Status MakeSqlError(const ErrorClass& error, std::string_view format, std::initializer_list<std::string> args);

// Each `{}` in `format` takes the next argument, which may be anything that absl::StrCat accepts.
template <typename... Args>
[[gnu::cold]] Status SqlError(const ErrorClass& error, std::string_view format, const Args&... args) {
  return MakeSqlError(error, format, {absl::StrCat(args)...});
}

// For a catch (...) block at the edge of a library or thread.
Status CurrentExceptionToStatus();

}  // namespace hearth

#define HEARTH_RETURN_IF_ERROR(expression)                                                      \
  do {                                                                                          \
    if (::absl::Status hearth_status = (expression); !hearth_status.ok()) return hearth_status; \
  } while (false)

#define HEARTH_JOIN_TOKENS_(a, b) a##b
#define HEARTH_JOIN_TOKENS(a, b) HEARTH_JOIN_TOKENS_(a, b)
#define HEARTH_ASSIGN_OR_RETURN_(result, target, ...)  \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
#define HEARTH_ASSIGN_OR_RETURN(target, ...) \
  HEARTH_ASSIGN_OR_RETURN_(HEARTH_JOIN_TOKENS(hearth_result_, __LINE__), target, __VA_ARGS__)
