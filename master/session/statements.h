#pragma once

#include "master/catalog/table.h"
#include "master/session/session.h"

// What each statement does. Those that return a Status give no rows.
namespace hearth::statements {

// settings_statements.cc
StatusOr<ResultTable> Run(const Request& request, const ast::Set& set);
Status Run(const Request& request, const ast::Reset& reset);

// cache_statements.cc
StatusOr<ResultTable> Run(const Request& request, const ast::CacheTable& cache);
Status Run(const Request& request, const ast::UncacheTable& uncache);
Status Run(const Request& request, const ast::ClearCache& clear);
Status Run(const Request& request, const ast::RefreshTable& refresh);
Status Run(const Request& request, const ast::RefreshPath& refresh);
// Drops the caches that a table or view must not leave behind when it is dropped or redefined.
void ReleaseCaches(const Request& request, const Table& table);

// database_statements.cc
Status Run(const Request& request, const ast::UseDatabase& use);
Status Run(const Request& request, const ast::CreateDatabase& create);
Status Run(const Request& request, const ast::AlterDatabase& alter);
Status Run(const Request& request, const ast::DropDatabase& drop);

// create_statements.cc
Status Run(const Request& request, const ast::CreateTable& create);
Status Run(const Request& request, const ast::CreateView& create);
// Fails unless the columns could be those of a table, defaults included.
Status CheckColumns(const Request& request, const Table& table);

// alter_statements.cc
Status Run(const Request& request, const ast::AlterTable& alter);
Status Run(const Request& request, const ast::DropTable& drop);
// Releases the caches, and the files if it is managed, of a table that has left the metastore.
Status DiscardTable(const Request& request, const Table& table);

// write_statements.cc
Status Run(const Request& request, const ast::Insert& insert);
Status Run(const Request& request, const ast::MultiInsert& multi);
Status Run(const Request& request, const ast::Save& save);
Status Run(const Request& request, const ast::TruncateTable& truncate);
// Into `table`, whatever name `insert` has.
Status InsertInto(const Request& request, const Table& table, const ast::Insert& insert);
// Writes the first rows of a table that is being created, or replaced with kOverwrite.
Status WriteNewTable(const Request& request, const Table& table, const PlanPtr& query, SaveMode mode);
Status DeletePartitions(const Request& request, const Table& table, const ast::PartitionSpec& spec);

// analyze_statement.cc
Status Run(const Request& request, const ast::AnalyzeTable& analyze);

// show_statements.cc
StatusOr<ResultTable> Run(const Request& request, const ast::Show& show);

// describe_statements.cc
StatusOr<ResultTable> Run(const Request& request, const ast::Describe& describe);

}  // namespace hearth::statements
