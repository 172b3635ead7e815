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

bool IsText(pugi::xml_node node) { return node.type() == pugi::node_pcdata || node.type() == pugi::node_cdata; }

// A CDATA section and the text around it are one run of text.
void JoinText(const pugi::xml_document& document) {
  static const auto& with_several = *new pugi::xpath_query("//*[text()[2]]");
  for (const pugi::xpath_node& found : with_several.evaluate_node_set(document)) {
    for (pugi::xml_node first = found.node().first_child(); first; first = first.next_sibling()) {
      if (!IsText(first) || !IsText(first.next_sibling())) continue;
      std::string text = first.value();
      for (; IsText(first.next_sibling()); found.node().remove_child(first.next_sibling()))
        text += first.next_sibling().value();
      first.set_value(text.c_str());
    }
  }
}

}  // namespace

pugi::xml_node ParseXml(std::string_view text, pugi::xml_document& document, unsigned more_options) {
  if (HasUnknownEntity(text)) return {};
  const bool has_sections = text.contains("<![CDATA[");
  const unsigned options = pugi::parse_default | pugi::parse_fragment | pugi::parse_doctype | pugi::parse_merge_pcdata |
                           (has_sections ? pugi::parse_ws_pcdata : 0) | more_options;
  if (!document.load_buffer(text.data(), text.size(), options, pugi::encoding_utf8)) return {};
  pugi::xml_node root;
  for (const pugi::xml_node node : document.children()) {
    if (IsText(node) && std::string_view(node.value()).find_first_not_of(" \t\r\n") != std::string_view::npos)
      return {};
    if (node.type() == pugi::node_doctype || (node.type() == pugi::node_element && root)) return {};
    if (node.type() == pugi::node_element) root = node;
  }
  if (has_sections) JoinText(document);
  return root;
}

}  // namespace hearth
