// The relations that rows come from.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/arrow/ipc.h"
#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/functions/coercion.h"
#include "master/connect/client_session.h"
#include "master/connect/column_metadata.h"
#include "master/connect/data_types.h"
#include "master/connect/errors.h"
#include "master/connect/translator.h"
#include "master/sql/parser.h"

namespace hearth::connect {
namespace {

using ast::RelationPtr;

// Whether the values of one are also values of the other, whatever their fields are called.
bool SameShape(const Type& a, const Type& b) {
  if (a.id() != b.id() || a.precision() != b.precision() || a.scale() != b.scale()) return false;
  return !a.IsNested() || std::ranges::equal(a.fields(), b.fields(), SameShape, &Field::type, &Field::type);
}

// Gives the rows the client's schema, by position.
StatusOr<RelationPtr> WithDeclaredTypes(IpcTable table, std::optional<std::string_view> declared) {
  Schema schema = table.schema;
  if (declared) {
    HEARTH_ASSIGN_OR_RETURN(schema, SchemaFromText(*declared));
    for (Field& field : schema) field.type = WithoutCharLengths(field.type);
  }
  if (table.batches.empty()) return RelationOf({schema, BatchFromRows(schema, {})});
  Batch rows = Concatenate(table.batches);
  if (SameShape(Type::Struct(table.schema), Type::Struct(schema))) {
    for (size_t i = 0; i < schema.size(); ++i) schema[i].nullable |= rows.columns[i]->may_have_nulls();
    return RelationOf({std::move(schema), std::move(rows)});
  }
  ast::ToDataFrame rename;
  for (const Field& field : schema) rename.names.push_back(field.name);
  RelationPtr renamed = ast::MakeRelation(std::move(rename), {RelationOf({std::move(table.schema), std::move(rows)})});
  return ast::MakeRelation(ast::ToSchema{std::move(schema)}, {std::move(renamed)});
}

StatusOr<RelationPtr> WithDeclaredSchema(IpcTable table, std::optional<std::string_view> declared) {
  HEARTH_ASSIGN_OR_RETURN(RelationPtr rows, WithDeclaredTypes(std::move(table), declared));
  return declared ? WithMetadataOfSchema(std::move(rows), *declared) : rows;
}

StatusOr<std::shared_ptr<const std::string>> Uploaded(const ClientSession& session, const std::string& hash) {
  if (auto bytes = session.FindArtifact("cache/" + hash)) return bytes;
  return SqlError(kInvalidPlan, "The session holds no uploaded rows with the hash {}.", hash);
}

Options LowerCaseOptions(const Repeated<pb::Option>& options) {
  Options lowered;
  for (const pb::Option& option : options) lowered[absl::AsciiStrToLower(option.key())] = option.value();
  return lowered;
}

}  // namespace

RelationPtr RelationOf(ResultTable table) {
  return ast::MakeRelation(ast::LocalRelation{std::move(table.schema), std::move(table.rows)});
}

ResultTable SingleValue(std::string name, const Type& type, const Value& value) {
  return {{{std::move(name), type, false}}, {{ColumnFromValues(type, {&value, 1})}, 1}};
}

StatusOr<SourceSpec> MakeSourceSpec(std::string_view format, const Repeated<pb::Option>& options,
                                    std::vector<std::string> paths) {
  SourceSpec spec{absl::AsciiStrToLower(format), LowerCaseOptions(options), std::move(paths)};
  if (auto path = spec.options.extract("path")) {
    if (!spec.paths.empty()) return SqlError(kInvalidPlan, "A path is given both as an option and as an argument.");
    spec.paths.push_back(std::move(path.mapped()));
  }
  return spec;
}

StatusOr<Schema> SchemaFromProto(const pb::DataType& type) {
  HEARTH_ASSIGN_OR_RETURN(const Type parsed, TypeFromProto(type));
  if (!parsed.Is(TypeId::kStruct)) return SqlError(kInvalidPlan, "A schema must be a struct, not {}.", parsed.ToSql());
  return parsed.fields();
}

StorageLevel StorageLevelFromProto(const pb::StorageLevel& level) {
  return {level.use_disk(), level.use_memory(), level.use_off_heap(), level.deserialized(), level.replication()};
}

StatusOr<RelationPtr> Translator::Input(const pb::Read& read) {
  if (read.is_streaming()) return SqlError(kUnsupportedFeature, "Hearth has no streaming.");
  if (read.has_named_table()) {
    HEARTH_ASSIGN_OR_RETURN(ast::Name name, ParseMultipartName(read.named_table().unparsed_identifier()));
    return ast::MakeRelation(ast::Table{std::move(name), nullptr, LowerCaseOptions(read.named_table().options())});
  }
  const pb::Read::DataSource& source = read.data_source();
  const std::string format = source.format().empty()
                                 ? request_.session().settings().Get("spark.sql.sources.default").value_or("parquet")
                                 : source.format();
  HEARTH_ASSIGN_OR_RETURN(SourceSpec spec, MakeSourceSpec(format, source.options(), Strings(source.paths())));
  spec.predicates = Strings(source.predicates());
  if (!source.schema().empty()) {
    HEARTH_ASSIGN_OR_RETURN(spec.schema, SchemaFromText(source.schema()));
  }
  return ast::MakeRelation(ast::Read{std::move(spec)});
}

StatusOr<RelationPtr> Translator::Input(const pb::LocalRelation& local) {
  IpcTable table;
  if (!local.data().empty()) {
    HEARTH_ASSIGN_OR_RETURN(table, DecodeIpcStream(local.data()));
  }
  if (!local.has_schema()) return WithDeclaredSchema(std::move(table), std::nullopt);
  return WithDeclaredSchema(std::move(table), local.schema());
}

StatusOr<RelationPtr> Translator::Input(const pb::ChunkedCachedLocalRelation& uploaded) {
  IpcTable whole;
  for (const std::string& hash : uploaded.datahashes()) {
    HEARTH_ASSIGN_OR_RETURN(const auto bytes, Uploaded(session_, hash));
    HEARTH_ASSIGN_OR_RETURN(IpcTable part, DecodeIpcStream(*bytes));
    if (!whole.batches.empty() && Type::Struct(part.schema) != Type::Struct(whole.schema)) {
      return SqlError(kInvalidPlan, "The uploaded chunks of one relation have different schemas.");
    }
    whole.schema = std::move(part.schema);
    whole.batches.insert(whole.batches.end(), part.batches.begin(), part.batches.end());
  }
  if (!uploaded.has_schemahash()) return WithDeclaredSchema(std::move(whole), std::nullopt);
  HEARTH_ASSIGN_OR_RETURN(const auto schema, Uploaded(session_, uploaded.schemahash()));
  return WithDeclaredSchema(std::move(whole), *schema);
}

StatusOr<RelationPtr> Translator::Input(const pb::CachedRemoteRelation& kept) {
  if (RelationPtr relation = session_.FindRelation(kept.relation_id())) return relation;
  return SqlError(kInvalidPlan, "The session holds no checkpoint {}.", kept.relation_id());
}

StatusOr<RelationPtr> Translator::Input(const pb::Range& range) {
  ast::Expressions args = {LongLiteral(range.start()), LongLiteral(range.end()), LongLiteral(range.step())};
  if (range.has_num_partitions()) args.push_back(IntLiteral(range.num_partitions()));
  return ast::MakeRelation(ast::TableFunction{{"range"}, std::move(args)});
}

}  // namespace hearth::connect
