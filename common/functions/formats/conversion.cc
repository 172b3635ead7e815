#include "common/functions/formats/conversion.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace hearth {
namespace {

constexpr ErrorClass kInvalidOptions{"INVALID_OPTIONS.NON_STRING_TYPE", "42K06", ErrorKind::kAnalysis};
constexpr std::string_view kCommonOptions =
    "mode columnNameOfCorruptRecord timeZone dateFormat timestampFormat timestampNTZFormat multiLine samplingRatio";

bool IsListed(std::string_view name, std::string_view list) {
  const std::vector<std::string_view> names = absl::StrSplit(list, ' ');
  return std::ranges::any_of(names, [&](std::string_view known) { return absl::EqualsIgnoreCase(name, known); });
}

std::string QuoteIfNeeded(const std::string& name) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (!name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, is_plain)) return name;
  return absl::StrCat("`", absl::StrReplaceAll(name, {{"`", "``"}}), "`");
}

}  // namespace

StatusOr<ExprPtr> MakeConversion(Call& call, size_t arg, const Type& result, std::string_view known) {
  const Type type = Type::Map(TypeId::kString, TypeId::kString);
  if (call.count() == arg) call.args.push_back(MakeLiteral(type, Value::List({})));
  if (call.type(arg) != type && call.type(arg) != DefaultType(Param::kMap))
    return SqlError(kInvalidOptions, "The options of `{}` must be a map of strings.", call.name());
  HEARTH_ASSIGN_OR_RETURN(const Value options, call.Constant(arg));
  for (const Value& entry : options.items()) {
    const std::string& name = entry.items()[0].text();
    if (!IsListed(name, known) && !IsListed(name, kCommonOptions))
      return SqlError(kUnsupportedFeature, "`{}` does not support the option `{}`.", call.name(), name);
  }
  call.args = {call.args[0], call.args[arg]};
  return call.Make(result);
}

Options OptionsOf(const Expr& call) {
  Options options;
  for (const Value& entry : call.args.back()->value.items())
    options[absl::AsciiStrToLower(entry.items()[0].text())] = entry.items()[1].text();
  return options;
}

MalformedText::MalformedText(OptionReader& options, const Type& type) {
  static constexpr std::string_view kModes[] = {"PERMISSIVE", "FAILFAST"};
  fails_ = options.Choice("mode", kModes) == 1;
  if (!type.Is(TypeId::kStruct)) return;
  const std::string name = options.Text("columnNameOfCorruptRecord", "_corrupt_record");
  for (const Field& field : type.fields()) {
    if (field.name != name || text_field_) {
      data_fields_.push_back(field);
      continue;
    }
    if (!field.type.Is(TypeId::kString)) options.Refuse("columnNameOfCorruptRecord", "the name of a STRING field");
    text_field_ = data_fields_.size();
  }
}

Status MalformedText::Check(const Row& row, bool malformed) const {
  if (!malformed || !fails_) return OkStatus();
  return SqlError(kMalformedRecord, "`{}` was given {}, which is malformed or no {}.", row.call().name, row.Describe(0),
                  row.call().type.ToSql());
}

Status MalformedText::CloseStruct(const Row& row, bool malformed, ColumnBuilder& out) const {
  if (text_field_) malformed ? out.child(*text_field_).AppendText(row.Text(0)) : out.child(*text_field_).AppendNull();
  out.CloseNested();
  return Check(row, malformed);
}

bool HasOnlyStringKeys(const Type& type) {
  return (!type.Is(TypeId::kMap) || type.fields()[0].type.Is(TypeId::kString)) &&
         std::ranges::all_of(type.fields(), HasOnlyStringKeys, &Field::type);
}

std::string SchemaText(const Type& type) {
  if (type.Is(TypeId::kArray)) return absl::StrCat("ARRAY<", SchemaText(type.element()), ">");
  if (!type.Is(TypeId::kStruct)) return type.ToSql();
  std::string fields;
  for (const Field& field : type.fields())
    absl::StrAppend(&fields, fields.empty() ? "" : ", ", QuoteIfNeeded(field.name), ": ", SchemaText(field.type));
  return absl::StrCat("STRUCT<", fields, ">");
}

}  // namespace hearth
