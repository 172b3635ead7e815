#pragma once

#include "common/plan/plan.h"
#include "master/sql/ast.h"

namespace hearth::connect {

// A column's metadata is JSON that only clients read. It rides in the plan, as a call that the optimizer removes.

ast::ExpressionPtr WithMetadata(ast::ExpressionPtr value, std::string_view json);
// `rows` with the metadata that the fields of a schema have, if it is written in JSON.
ast::RelationPtr WithMetadataOfSchema(ast::RelationPtr rows, std::string_view schema);
// For each column of an analyzed plan. Empty where there is none.
std::vector<std::string> MetadataOfColumns(const PlanPtr& plan);

}  // namespace hearth::connect
