#pragma once

#include <string>
#include <string_view>

namespace hearth {

// An ORC footer may name its calendar, but the C++ library neither writes nor shows that field.

// `file_tail` is from orc::Reader::getSerializedFileTail.
bool IsMarkedProleptic(std::string_view file_tail);
// `ending` is the last bytes of a file that the library wrote, with at least its postscript.
void MarkProleptic(std::string& ending, bool compressed);

}  // namespace hearth
