#pragma once

#include "master/session/session.h"

namespace hearth {

// Caches again the catalog tables that the previous master left cached, with the rows that its workers still hold.
// `path` is the file of CacheRecords.
Status AdoptCaches(SessionManager& sessions, Engine& engine, const std::string& path);

// For `plan`, the analysis of `relation`, which has just been cached: makes that last if it is a catalog table or view.
void RecordCache(const Request& request, const ast::Relation& relation, const PlanPtr& plan);

}  // namespace hearth
