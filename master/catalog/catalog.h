#pragma once

#include "common/plan/plan.h"
#include "master/sql/ast.h"

namespace hearth {

inline constexpr ErrorClass kTableNotFound{"TABLE_OR_VIEW_NOT_FOUND", "42P01", ErrorKind::kAnalysis};

struct ResolvedTable {
  ast::Name qualifier;  // What may stand before its columns: {"spark_catalog", "db", "sales"}, or {"a_temp_view"}.
  PlanPtr plan;         // With views expanded. The same ids may be given again, so the caller renews them.
};

// The tables and views that one query can see.
class Catalog {
 public:
  virtual ~Catalog() = default;
  // Also opens format.`path`. Fails with kTableNotFound and the nearest names.
  virtual StatusOr<ResolvedTable> Resolve(const ast::Name& name, const Options& options) const = 0;
  virtual std::string current_database() const = 0;
};

}  // namespace hearth
