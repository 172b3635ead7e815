#pragma once

#include <optional>
#include <string>

#include "common/base/error.h"

namespace hearth::connect {

inline constexpr ErrorClass kInvalidPlan{"CONNECT_INVALID_PLAN.INVALID_INPUT", "56K00", ErrorKind::kIllegalArgument};

// An error as Spark Connect sends it, with gRPC's code INTERNAL.
struct WireError {
  std::string message;
  std::string details;  // A google.rpc.Status that names the class and the exception to raise.
};

// Shortens a long message, since clients accept only 8 kB of trailers.
WireError EncodeError(const Status& status);
// Absent if it has no class.
std::optional<Status> DecodeError(const WireError& error);

}  // namespace hearth::connect
