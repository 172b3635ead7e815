#pragma once

#include "master/analyzer/analyzer.h"
#include "master/catalog/table.h"
#include "master/session/session.h"

namespace hearth {

// The catalog as one query, or the query of one view, sees it. Used by one thread.
class Resolver final : public Catalog {
 public:
  // `new_view` is the view that the query is to become, which it must not read.
  explicit Resolver(const Request& request, const Table* new_view = nullptr);

  StatusOr<ResolvedTable> Resolve(const ast::Name& name, const Options& options) const override;
  std::string current_database() const override { return database_; }

  // Valid while this lives.
  AnalysisContext context() const;
  StatusOr<PlanPtr> PlanOf(const Table& table) const;
  // All that the query has read so far, through views too.
  const TableVersions& read() const { return read_; }
  // Those that it has named itself.
  const std::set<TableKey>& temporary_views() const { return temporary_views_; }

 private:
  Resolver(const Resolver& outer, const Table& view);
  TablePtr Find(const ast::Name& name, const TableKey& key) const;
  StatusOr<ResolvedTable> ResolveOutsideMetastore(const ast::Name& name, const TableKey& key,
                                                  const Options& options) const;
  Status CheckNotRecursive(const Table& view) const;
  bool IsStillCached(const ViewPlan& view) const;
  StatusOr<PlanPtr> AnalyzeView(const Table& view) const;

  const Request& request_;
  const Resolver* const outer_ = nullptr;  // Set within a view.
  const Table* const view_;
  const std::string database_;
  mutable TableVersions read_;
  mutable std::set<TableKey> temporary_views_;
};

// Gives the columns of `query` the names of the view's, by position.
PlanPtr NameLikeView(const PlanPtr& query, const Table& view);

}  // namespace hearth
