#pragma once

#include "master/analyzer/environment.h"

namespace hearth::analysis {

// input.name: a field of a struct or of each struct in an array, or a map's value.
StatusOr<ExprPtr> AccessField(const ExprPtr& input, const std::string& name, const Environment& env);

// The fields of a struct.
NamedList FieldsOf(const ExprPtr& input);
ExprPtr StructOf(const NamedList& fields);
// A struct of `fields` that is NULL wherever `original` is.
ExprPtr RebuildStruct(const ExprPtr& original, const NamedList& fields);

// `input` with the field at `path` set to `value`, or dropped if that is null.
StatusOr<ExprPtr> UpdateField(const ExprPtr& input, std::span<const std::string> path, const ExprPtr& value,
                              const Environment& env);

// (a, b) -> negative, zero or positive, for structs whose first fields are the keys of `order`.
ExprPtr Comparator(const Type& row, const std::vector<SortKey>& order);

bool ContainsMap(const Type& type);
// The same value with the entries of each map in it sorted, so that equal values are stored alike.
StatusOr<ExprPtr> SortMaps(const ExprPtr& input, const Environment& env);

// Matches the fields of structs by name, at any depth, and casts them. A field that `input` lacks is NULL.
StatusOr<ExprPtr> ConvertByName(const ExprPtr& input, const Type& type, const Environment& env);

}  // namespace hearth::analysis
