#include "common/sources/parquet/lax_maps.h"

#include "common/sources/files/schemas.h"
#include "parquet/metadata.h"
#include "parquet/schema.h"

namespace hearth {
namespace {

using parquet::schema::GroupNode;
using parquet::schema::NodePtr;

// Put before the name of a disguised key.
constexpr char kMark = '\1';

const GroupNode* AsGroup(const NodePtr& node) {
  return node->is_group() ? static_cast<GroupNode*>(node.get()) : nullptr;
}

// The same node if it holds no such map.
NodePtr Disguise(const NodePtr& node) {
  const GroupNode* group = AsGroup(node);
  if (group == nullptr) return node;
  parquet::schema::NodeVector fields;
  bool changed = false;
  for (int i = 0; i < group->field_count(); ++i)
    changed |= fields.emplace_back(Disguise(group->field(i))) != group->field(i);
  const GroupNode* entry = group->logical_type()->is_map() && fields.size() == 1 ? AsGroup(fields[0]) : nullptr;
  if (entry && entry->field_count() == 2 && entry->field(0)->is_optional() && entry->field(0)->is_primitive()) {
    const auto& key = static_cast<const parquet::schema::PrimitiveNode&>(*entry->field(0));
    const NodePtr marked = parquet::schema::PrimitiveNode::Make(
        kMark + key.name(), key.repetition(), key.logical_type(), key.physical_type(), key.type_length());
    const NodePtr element = GroupNode::Make(entry->name(), entry->repetition(), {marked, entry->field(1)});
    return GroupNode::Make(group->name(), group->repetition(), {element}, parquet::LogicalType::List());
  }
  if (!changed) return node;
  return GroupNode::Make(group->name(), group->repetition(), fields,
                         group->logical_type()->is_none() ? nullptr : group->logical_type());
}

}  // namespace

void DisguiseLaxMaps(parquet::FileMetaData& metadata) {
  const NodePtr root = Disguise(metadata.schema()->schema_root());
  if (root == metadata.schema()->schema_root()) return;
  parquet::SchemaDescriptor disguised;
  disguised.Init(root);
  // The library has no other way to read a file under another schema.
  const_cast<parquet::SchemaDescriptor&>(*metadata.schema()) = disguised;
}

Type RevealLaxMaps(const Type& type) {
  if (!type.IsNested()) return type;
  Schema fields = type.fields();
  for (Field& field : fields) field.type = RevealLaxMaps(field.type);
  if (type.Is(TypeId::kArray) && fields[0].type.Is(TypeId::kStruct)) {
    const Schema& entry = fields[0].type.fields();
    if (entry.size() == 2 && entry[0].name.starts_with(kMark)) return Type::Map(entry[0].type, entry[1].type);
  }
  return WithFields(type, std::move(fields));
}

}  // namespace hearth
