#pragma once

#include <string>
#include <string_view>

#include "common/base/error.h"
#include "common/types/type.h"

namespace spark::connect {
class DataType;
}

// Types as the protocol spells them. The metadata of fields is not kept.
namespace hearth::connect {

StatusOr<Type> TypeFromProto(const spark::connect::DataType& type);
void TypeToProto(const Type& type, spark::connect::DataType& out);

// From DDL, or from the JSON that DataType.json() gives.
StatusOr<Type> TypeFromText(std::string_view text);
StatusOr<Schema> SchemaFromText(std::string_view text);
// "a INT NOT NULL,b STRING" for a struct.
std::string TypeToDdl(const Type& type);

}  // namespace hearth::connect
