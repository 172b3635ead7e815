#pragma once

#include <pugixml.hpp>
#include <string_view>

namespace hearth {

// Returns the one element at the top, or an empty node if the text is no XML. Nothing that a DOCTYPE declares is read,
// so text that has one is refused rather than misread.
pugi::xml_node ParseXml(std::string_view text, pugi::xml_document& document, unsigned more_options = 0);

}  // namespace hearth
