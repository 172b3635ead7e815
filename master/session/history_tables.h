#pragma once

#include "master/history/history.h"
#include "master/session/session.h"

// The system tables that come from the history.
namespace hearth {

ResultTable SessionsTable(const std::vector<SessionInfo>& sessions);
ResultTable QueriesTable(const std::vector<QueryInfoPtr>& queries);
ResultTable PlansTable(const std::vector<QueryInfoPtr>& queries);
ResultTable StagesTable(const std::vector<QueryInfoPtr>& queries);
ResultTable TasksTable(const std::vector<QueryInfoPtr>& queries);

}  // namespace hearth
