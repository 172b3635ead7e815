#pragma once

#include "master/analyzer/environment.h"

namespace hearth::analysis {

// What binding found out about parts of an expression, and its text alone does not tell.
struct NameHints {
  absl::flat_hash_map<const ast::Expression*, std::string> texts;
  absl::flat_hash_set<const ast::Expression*> field_accesses;
  absl::flat_hash_map<const ast::Expression*, const ast::WindowSpec*> windows;
  absl::flat_hash_map<const ast::Expression*, std::string> outer_names;  // What each subquery reads.

  // Shows a star as the names of its values.
  void ListNames(const ast::Expression& star, const NamedList& values);
};

// The name that Spark gives the column that `expression` computes, such as "round(avg(amount), 1)".
std::string ColumnName(const ast::Expression& expression, const NameHints& hints, const EvalContext& context);

}  // namespace hearth::analysis
