#pragma once

#include "common/sources/text/text_io.h"

namespace hearth {

// Gives `consume` the text of each outermost element named `tag`, of which the last may be cut short. Holds no more of
// the file than one of them needs, or one line. Returns the bytes read.
StatusOr<int64_t> ForEachXmlRecord(const FileInfo& file, const Options& options, std::string_view tag,
                                   const LineConsumer& consume);

}  // namespace hearth
