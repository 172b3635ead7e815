#include "common/functions/formats/xml_document.h"

#include <algorithm>

namespace hearth {
namespace {

// The parser would keep one as it is written.
bool HasUnknownEntity(std::string_view text) {
  constexpr std::string_view kKnown[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&apos;", "&#"};
  if (!text.contains('&')) return false;
  for (size_t at = 0; (at = text.find_first_of("&<", at)) != std::string_view::npos;) {
    const std::string_view rest = text.substr(at);
    if (rest[0] == '&' && std::ranges::none_of(kKnown, [&](std::string_view known) { return rest.starts_with(known); }))
      return true;
    at = rest.starts_with("<![CDATA[") ? text.find("]]>", at)
         : rest.starts_with("<!--")    ? text.find("-->", at)
                                       : at + 1;
  }
  return false;
}

}  // namespace

pugi::xml_node ParseXml(std::string_view text, pugi::xml_document& document, unsigned more_options) {
  if (HasUnknownEntity(text)) return {};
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
