#pragma once

#include <pugixml.hpp>
#include <string_view>

namespace hearth {

// Returns the one element at the top, or an empty node if the text is no XML. Nothing that a DOCTYPE declares is read,
// so text that has one is refused rather than misread.
inline pugi::xml_node ParseXml(std::string_view text, pugi::xml_document& document, unsigned more_options = 0) {
  const unsigned options = pugi::parse_default | pugi::parse_fragment | pugi::parse_doctype | more_options;
  if (!document.load_buffer(text.data(), text.size(), options, pugi::encoding_utf8)) return {};
  pugi::xml_node root;
  for (const pugi::xml_node node : document.children()) {
    const bool is_text = node.type() == pugi::node_pcdata || node.type() == pugi::node_cdata;
    if (is_text && std::string_view(node.value()).find_first_not_of(" \t\r\n") != std::string_view::npos) return {};
    if (node.type() == pugi::node_doctype || (node.type() == pugi::node_element && root)) return {};
    if (node.type() == pugi::node_element) root = node;
  }
  return root;
}

}  // namespace hearth
