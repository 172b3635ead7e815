#pragma once

#include "master/session/session.h"

// The calls of spark.catalog that no statement covers. Names are as the client wrote them, and tables have the columns
// that PySpark expects.
namespace hearth::catalog_calls {

using OptionalText = std::optional<std::string>;

StatusOr<ResultTable> ListCatalogs(const OptionalText& pattern);
Status SetCurrentCatalog(std::string_view name);
StatusOr<ResultTable> ListDatabases(const Request& request, const OptionalText& pattern);
StatusOr<ResultTable> GetDatabase(const Request& request, std::string_view name);
StatusOr<bool> DatabaseExists(const Request& request, std::string_view name);

StatusOr<ResultTable> ListTables(const Request& request, const OptionalText& database, const OptionalText& pattern);
StatusOr<ResultTable> GetTable(const Request& request, std::string_view name, const OptionalText& database);
StatusOr<bool> TableExists(const Request& request, std::string_view name, const OptionalText& database);
StatusOr<ResultTable> ListColumns(const Request& request, std::string_view table, const OptionalText& database);

StatusOr<ResultTable> ListFunctions(const OptionalText& pattern);
StatusOr<ResultTable> GetFunction(std::string_view name);
bool FunctionExists(std::string_view name);

// Whether there was such a view.
StatusOr<bool> DropTempView(const Request& request, std::string_view name, bool global);
// Lazily.
Status CacheTable(const Request& request, std::string_view name, StorageLevel level);
StatusOr<bool> IsCached(const Request& request, std::string_view name);

}  // namespace hearth::catalog_calls
