#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hearth {

class Engine;

struct Advice {
  std::string_view kind;  // A literal.
  std::string subject;    // A table, a cache or a query.
  std::string evidence;
  std::string statement;            // Empty where none would help; then the evidence says what would.
  std::optional<int64_t> query_id;  // The latest query that shows it.
};

// What the recorded queries and the present caches suggest. A finding goes once later queries show it to be dealt with.
std::vector<Advice> Advise(Engine& engine);

}  // namespace hearth
