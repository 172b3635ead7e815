#pragma once

#include "common/functions/formats/option_reader.h"
#include "common/sources/source.h"

namespace hearth {

// Fails on a name that no file format knows, and on Spark's options that Hearth lacks.
Status CheckFileOptionNames(const Options& options);

}  // namespace hearth
