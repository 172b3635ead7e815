#pragma once

#include <string_view>

#include "common/base/error.h"

namespace google::protobuf {
class Message;
}

namespace spark::connect {}

namespace hearth::connect {

namespace pb = ::spark::connect;

// A DataFrame operation nests two messages, so this allows plans 1,024 deep with expressions inside them.
inline constexpr int kMaxPlanNesting = 2200;
inline constexpr int kMaxRequestNesting = 16;

// Also fails, naming the field, if the message holds one that is unknown or not served.
Status ParseMessage(std::string_view bytes, int max_nesting, google::protobuf::Message& message);

}  // namespace hearth::connect
