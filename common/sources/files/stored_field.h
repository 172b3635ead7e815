#pragma once

#include "common/sources/files/file_format.h"
#include "common/sources/files/schemas.h"

namespace hearth {

// Where a file with the schema `stored` holds column `field` of `layout`. That is nearly always at the same position,
// which spares wide files a search for each column.
inline std::optional<size_t> FindStoredField(const Schema& stored, const FileLayout& layout, size_t field) {
  const std::string& name = layout.schema[field].name;
  return field < stored.size() && stored[field].name == name ? field : FindField(stored, name, layout.case_sensitive);
}

}  // namespace hearth
