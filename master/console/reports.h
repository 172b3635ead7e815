#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hearth {
class Engine;
}

namespace hearth::console {

// A system table as an array of objects. Absent if there is none of that name.
std::optional<std::string> TableAsJson(Engine& engine, std::string_view name);
// One row of system.queries, with its "plans", "stages" and "tasks". Absent if it is not in the history.
std::optional<std::string> QueryAsJson(Engine& engine, int64_t id);
// In Prometheus's text format.
std::string Metrics(Engine& engine);

}  // namespace hearth::console
