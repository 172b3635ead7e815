#include "tests/fuzz/text_file.h"

void hearth::Fuzz(std::string_view input) {
  using enum TypeId;
  static const Schema schema = {
      {"a", kInt},       {"b", kString},  {"c", Type::Decimal(9, 2)},  {"d", kDouble}, {"e", kDate},
      {"f", kTimestamp}, {"g", kBoolean}, {"_corrupt_record", kString}};
  FuzzTextFile("csv",
               {"sep", "quote", "escape", "comment", "linesep", "header", "inferschema", "multiline", "mode",
                "skiprows", "nullvalue", "emptyvalue", "ignoreleadingwhitespace", "ignoretrailingwhitespace",
                "enforceschema", "dateformat", "timestampformat", "encoding"},
               schema, input);
}
