#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hearth::analysis {

// How Spark spells calls in the names of columns. `function` is in lower case.

std::string_view ShownName(std::string_view function);
// A text in which $0, $1 and so on stand for the arguments. Empty if the call is shown as name(arguments).
std::string_view SyntaxOf(std::string_view shown_name, size_t arguments);
// How many of the first arguments are shown.
size_t ShownArguments(std::string_view function);
// Adds the optional arguments that were left out.
void AppendDefaults(std::string_view function, std::vector<std::string>& args);

}  // namespace hearth::analysis
