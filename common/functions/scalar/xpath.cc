#include <algorithm>

#include "common/base/shared_errors.h"
#include "common/functions/cast.h"
#include "common/functions/families.h"
#include "common/functions/formats/xml_document.h"

namespace hearth {
namespace {

using enum Param;

StatusOr<pugi::xpath_query> Compile(std::string_view path) try {
  return pugi::xpath_query(std::string(path).c_str());
} catch (const pugi::xpath_exception& error) {
  return SqlError(kInvalidPatternParameter, "'{}' is not valid XPath: {}.", path, error.what());
}

struct State {
  LastCompiled<pugi::xpath_query> query;
  pugi::xml_document document;
};

// As in Spark, a path names elements without their prefixes.
void DropPrefixes(const pugi::xml_document& document) {
  static const auto& prefixed = *new pugi::xpath_query("//*[contains(name(), ':')]");
  for (const pugi::xpath_node& found : prefixed.evaluate_node_set(document)) {
    const std::string name = found.node().name();
    found.node().set_name(name.substr(name.rfind(':') + 1).c_str());
  }
}

// Only text and attributes have a value of their own.
Status AppendNodes(const pugi::xpath_query& query, const pugi::xml_document& document, ColumnBuilder& out) {
  if (query.return_type() != pugi::xpath_type_node_set)
    return SqlError(kInvalidPatternParameter,
                    "The path of `xpath` must select nodes. For a value, use `xpath_string`.");
  pugi::xpath_node_set nodes = query.evaluate_node_set(document);
  nodes.sort();
  for (const pugi::xpath_node& found : nodes) {
    if (found.attribute()) {
      out.child(0).AppendText(found.attribute().value());
    } else if (found.node().type() == pugi::node_element || found.node().type() == pugi::node_document) {
      out.child(0).AppendNull();
    } else {
      out.child(0).AppendText(found.node().value());
    }
  }
  out.CloseNested();
  return OkStatus();
}

void AppendNumber(double number, const Type& type, ColumnBuilder& out) {
  if (type.IsReal()) return out.AppendReal(type.Is(TypeId::kFloat) ? static_cast<float>(number) : number);
  const int64_t whole = SaturatingLong(number);
  out.AppendInteger(type.Is(TypeId::kLong) ? whole
                                           : WrapAround(std::clamp<int64_t>(whole, INT32_MIN, INT32_MAX), type));
}

Status Evaluate(const Row& row, ColumnBuilder& out) {
  if (row.Text(0).empty() || row.Text(1).empty()) {
    out.AppendNull();
    return OkStatus();
  }
  auto& [compiled, document] = row.State<State>();
  HEARTH_ASSIGN_OR_RETURN(const pugi::xpath_query* query, compiled.Get(row.Text(1), Compile));
  if (!ParseXml(row.Text(0), document, pugi::parse_ws_pcdata | pugi::parse_comments))
    return SqlError(kInvalidParameter, "{} is not valid XML, or has a DOCTYPE.", row.Describe(0));
  if (row.Text(0).contains(':')) DropPrefixes(document);
  const Type& type = row.call().type;
  if (type.Is(TypeId::kArray)) return AppendNodes(*query, document, out);
  if (type.Is(TypeId::kString)) {
    out.AppendText(query->evaluate_string(document));
  } else if (type.Is(TypeId::kBoolean)) {
    out.AppendInteger(query->evaluate_boolean(document));
  } else {
    AppendNumber(query->evaluate_number(document), type, out);
  }
  return OkStatus();
}

template <TypeId kResult>
StatusOr<ExprPtr> BindXPath(Call& call) {
  HEARTH_RETURN_IF_ERROR(call.Constant(1).status());
  return call.Make(kResult == TypeId::kArray ? Type::Array(TypeId::kString) : Type(kResult));
}

template <TypeId kResult>
constexpr Definition kXPath = Takes(kString, kString).OrNull().BoundBy(BindXPath<kResult>).template ByRow<Evaluate>();

constexpr Builtin kFunctions[] = {
    {"xpath",
     kXPath<TypeId::kArray>,
     {"The text nodes or attributes that an XPath selects.", "xpath('<a><b>1</b><b>2</b></a>', 'a/b/text()')",
      "[1, 2]"}},
    {"xpath_string", kXPath<TypeId::kString>, {"The text of the first match.", "xpath_string('<a>x</a>', 'a')", "x"}},
    {"xpath_boolean", kXPath<TypeId::kBoolean>, {"Whether there is a match.", "xpath_boolean('<a/>', 'b')", "false"}},
    {"xpath_double xpath_number",
     kXPath<TypeId::kDouble>,
     {"The path's value as a DOUBLE.", "xpath_double('<a><b>1</b><b>2</b></a>', 'sum(a/b)')", "3.0"}},
    {"xpath_float", kXPath<TypeId::kFloat>, {"As a FLOAT.", "xpath_float('<a>1.5</a>', 'a')", "1.5"}},
    {"xpath_long", kXPath<TypeId::kLong>, {"As a BIGINT.", "xpath_long('<a>1.5</a>', 'a')", "1"}},
    {"xpath_int", kXPath<TypeId::kInt>, {"As an INT.", "xpath_int('<a>x</a>', 'a')", "0"}},
    {"xpath_short", kXPath<TypeId::kShort>, {"As a SMALLINT.", "xpath_short('<a><b/></a>', 'count(//b)')", "1"}},
};

}  // namespace

Family XPathFunctions() { return {"XPath", kFunctions}; }

}  // namespace hearth
