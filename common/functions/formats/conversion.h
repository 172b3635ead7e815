#pragma once

#include "common/functions/call.h"
#include "common/functions/formats/option_reader.h"
#include "common/functions/row.h"

namespace hearth {

// What the functions that convert from and to JSON, CSV and XML share. A bound call has the input and a literal map of
// options. Each has a Converter, which is made from the call, an OptionReader and the EvalContext.

inline constexpr ErrorClass kMalformedRecord{"MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION", "22023",
                                             ErrorKind::kExecution};

// Argument `arg`, if it is given, has the options. `known` lists the names that the format has, with spaces between.
StatusOr<ExprPtr> MakeConversion(Call& call, size_t arg, const Type& result, std::string_view known);
Options OptionsOf(const Expr& call);

// Also checks the options' values.
template <typename Converter>
StatusOr<ExprPtr> BindConversion(Call& call, size_t arg, const Type& result, std::string_view known) {
  HEARTH_ASSIGN_OR_RETURN(ExprPtr bound, MakeConversion(call, arg, result, known));
  const Options options = OptionsOf(*bound);
  OptionReader reader(options);
  const Converter converter(*bound, reader, call.context());
  HEARTH_RETURN_IF_ERROR(reader.status());
  return bound;
}

// The function of a row, for a Converter that has Convert(row, out).
template <typename Converter>
Status ConvertRow(const Row& row, ColumnBuilder& out) {
  std::unique_ptr<Converter>& converter = row.State<std::unique_ptr<Converter>>();
  if (!converter) {
    const Options options = OptionsOf(row.call());
    OptionReader reader(options);
    converter = std::make_unique<Converter>(row.call(), reader, row.context());
  }
  return converter->Convert(row, out);
}

// For schema_of_json and its kin, whose input is a constant.
template <typename Converter>
StatusOr<ExprPtr> BindSchemaOf(Call& call, std::string_view known) {
  HEARTH_ASSIGN_OR_RETURN(const Value text, call.Constant(0));
  if (text.is_null()) return call.Mismatch(0, "text, not NULL");
  return BindConversion<Converter>(call, 1, TypeId::kString, known);
}

// What becomes of text that does not fit the schema: an error, or NULLs and perhaps the text in a field of its own.
class MalformedText {
 public:
  MalformedText(OptionReader& options, const Type& type);

  // The fields of a struct, without the one that takes malformed text.
  const Schema& data_fields() const { return data_fields_; }
  ColumnBuilder& DataField(size_t index, ColumnBuilder& out) const {
    return out.child(index + (text_field_ && index >= *text_field_));
  }
  Status Check(const Row& row, bool malformed) const;
  // Ends a struct whose data fields have been appended.
  Status CloseStruct(const Row& row, bool malformed, ColumnBuilder& out) const;

 private:
  bool fails_;
  std::optional<size_t> text_field_;
  Schema data_fields_;
};

// Of the maps in it, at any depth.
bool HasOnlyStringKeys(const Type& type);
// As a schema that can be parsed again: STRUCT<`a b`: ARRAY<INT>>.
std::string SchemaText(const Type& type);

}  // namespace hearth
