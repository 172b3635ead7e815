#include "common/base/error.h"

#include <exception>
#include <new>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/str_split.h"

namespace hearth {
namespace {

constexpr std::string_view kPayloadKey = "hearth/error-class";

Status WithClass(const ErrorClass& error, std::string message) {
  return ToStatus({std::string(error.name), std::string(error.sql_state), error.kind, std::move(message)});
}

}  // namespace

Status ToStatus(const ErrorDetails& details) {
  Status status(absl::StatusCode::kInternal, details.message);
  const char kind = static_cast<char>('a' + static_cast<int>(details.kind));
  status.SetPayload(kPayloadKey,
                    absl::Cord(absl::StrCat(std::string_view(&kind, 1), " ", details.sql_state, " ", details.name)));
  return status;
}

ErrorDetails DetailsOf(const Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kPayloadKey);
  if (!payload) return DetailsOf(WithClass(kInternalError, std::string(status.message())));
  const std::vector<std::string> parts = absl::StrSplit(std::string(*payload), absl::MaxSplits(' ', 2));
  return {parts[2], parts[1], static_cast<ErrorKind>(parts[0][0] - 'a'), std::string(status.message())};
}

bool HasClass(const Status& status, const ErrorClass& error) {
  return !status.ok() && DetailsOf(status).name == error.name;
}

std::string FormatError(const Status& status) {
  const ErrorDetails details = DetailsOf(status);
  return absl::StrCat("[", details.name, "] ", details.message, " SQLSTATE: ", details.sql_state);
}

Status AppendToMessage(const Status& status, std::string_view text) {
  ErrorDetails details = DetailsOf(status);
  details.message += text;
  return ToStatus(details);
}

Status MakeSqlError(const ErrorClass& error, std::string_view format, std::initializer_list<std::string> args) {
  std::string message;
  for (const std::string& arg : args) {
    const size_t hole = format.find("{}");
    if (hole == std::string_view::npos) break;
    absl::StrAppend(&message, format.substr(0, hole), arg);
    format.remove_prefix(hole + 2);
  }
  message += format;
  return WithClass(error, std::move(message));
}

Status CurrentExceptionToStatus() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return SqlError(kOutOfMemory, "The query needs more memory than is left. Give the workers more with --memory.");
  } catch (const std::exception& exception) {
    return SqlError(kInternalError, "{}", exception.what());
  } catch (...) {
    return SqlError(kInternalError, "A library failed without giving a reason.");
  }
}

}  // namespace hearth
