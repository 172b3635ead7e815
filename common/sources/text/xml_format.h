#pragma once

#include "common/sources/files/file_format.h"

namespace hearth {

const FileFormat& XmlFormat();

}  // namespace hearth
