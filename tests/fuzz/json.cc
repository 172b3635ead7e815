#include "tests/fuzz/text_file.h"

void hearth::Fuzz(std::string_view input) {
  using enum TypeId;
  static const Schema schema = {{"a", kInt},
                                {"b", kString},
                                {"c", Type::Array(Type::Decimal(9, 2))},
                                {"d", Type::Map(kString, kDouble)},
                                {"e", Type::Struct({{"a", kTimestamp}, {"b", kBinary}})},
                                {"_corrupt_record", kString}};
  FuzzTextFile("json",
               {"linesep", "multiline", "mode", "allowcomments", "allowunquotedfieldnames", "allownumericleadingzeros",
                "allowbackslashescapinganycharacter", "allowunquotedcontrolchars", "infertimestamp", "prefersdecimal",
                "primitivesasstring"},
               schema, input);
}
