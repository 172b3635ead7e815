#pragma once

#include <functional>
#include <memory>

#include "common/base/error.h"
#include "common/types/value.h"

struct sqlite3;

namespace hearth {

inline constexpr ErrorClass kCatalogFileError{"CATALOG_FILE_ERROR", "58030", ErrorKind::kExecution};

// One SQLite file, held by this process alone. Values are NULL, integers or text. Not thread-safe.
class Sqlite {
 public:
  using Row = std::vector<Value>;

  // A new file is readable by its owner alone. No query may read or replace it.
  static StatusOr<Sqlite> Open(const std::string& path);

  const std::string& path() const { return path_; }
  StatusOr<std::vector<Row>> Query(std::string_view sql, const Row& parameters = {});
  Status Execute(std::string_view sql, const Row& parameters = {}) { return Query(sql, parameters).status(); }
  // All that `work` does is on disk when this succeeds, and none of it if this fails.
  Status InTransaction(const std::function<Status()>& work);

 private:
  Sqlite(std::string path, sqlite3* connection);
  Status LastError() const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace hearth
