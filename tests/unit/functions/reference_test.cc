#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/functions/definition.h"

namespace hearth {
namespace {

constexpr std::string_view kIntroduction = R"(# Functions

Hearth's functions have Spark's names, arguments and result types. Regular expressions and datetime patterns are
written as in Spark. Besides these there are the generators `explode`, `posexplode` and `inline`, their `_outer` forms,
`stack` and `json_tuple`; `window`, `session_window` and `window_time`; `grouping` and `grouping_id`; `input_file_name`;
and `current_user`, `current_database` and `current_catalog`. Sketches have the binary layouts that Spark's have, so
each engine reads the other's.

Each result below is the example's value cast to a string, in UTC. Aggregates and window functions run over
`VALUES (1, 10), (2, 20), (6, 30) AS t(x, y)`. A window function's example shows all three rows, `OVER (ORDER BY x)`.

This page is made from the tables in `common/functions`. To rewrite it, run
`./run build functions_test && HEARTH_WRITE_DOCS=1 build/unit/functions_test`.
)";

std::string Cell(std::string_view text) { return absl::StrReplaceAll(text, {{"|", "\\|"}}); }

std::string Reference() {
  std::string page(kIntroduction);
  for (const Family& family : Families()) {
    absl::StrAppend(&page, "\n## ", family.title, "\n\n| Name | Meaning | Example | Result |\n|---|---|---|---|\n");
    for (const auto& [names, definition, doc] : family.functions) {
      if (definition.internal) continue;
      absl::StrAppend(&page, "| `", absl::StrReplaceAll(Cell(names), {{" ", "`, `"}}), "` | ", Cell(doc.doc), " | `",
                      Cell(doc.example), "` | `", Cell(doc.gives), "` |\n");
    }
  }
  return page;
}

// tests/integration/test_functions.py runs the examples on this page.
TEST(ReferenceTest, PageIsUpToDate) {
  const std::string path = HEARTH_SOURCE_DIR "/docs/functions.md";
  if (std::getenv("HEARTH_WRITE_DOCS")) std::ofstream(path) << Reference();
  std::ifstream file(path);
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(file), {}), Reference());
}

TEST(ReferenceTest, EveryNameIsUniqueAndEveryPublicFunctionIsDescribed) {
  std::set<std::string_view> seen;
  for (const Family& family : Families()) {
    for (const auto& [names, definition, doc] : family.functions) {
      for (const std::string_view name : absl::StrSplit(names, ' ')) EXPECT_TRUE(seen.insert(name).second) << name;
      EXPECT_EQ(definition.internal, doc.doc.empty() || doc.example.empty() || doc.gives.empty()) << names;
    }
  }
}

}  // namespace
}  // namespace hearth
