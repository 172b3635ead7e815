#pragma once

#include "common/types/type.h"

namespace parquet {
class FileMetaData;
}

namespace hearth {

// Presto marks the keys of maps as optional, which Arrow's reader refuses. So it is shown such a map as a list of
// entries, which has the same columns in the file and in memory.

// Changes the schema in `metadata`, which nobody else may be using yet.
void DisguiseLaxMaps(parquet::FileMetaData& metadata);
// Turns those lists back into maps.
Type RevealLaxMaps(const Type& type);

}  // namespace hearth
