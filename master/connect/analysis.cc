// AnalyzePlan, which also carries cache() and unpersist().
#include <set>

#include "common/plan/fingerprint.h"
#include "common/plan/walk.h"
#include "common/sources/files/scan.h"
#include "master/connect/column_metadata.h"
#include "master/connect/data_types.h"
#include "master/connect/errors.h"
#include "master/connect/handlers.h"
#include "master/connect/translator.h"

namespace hearth::connect {
namespace {

using Question = pb::AnalyzePlanRequest;

constexpr std::string_view kSparkVersion = "4.1.2";

ast::ExplainMode ExplainModeOf(Question::Explain::ExplainMode mode) {
  switch (mode) {
    case Question::Explain::EXPLAIN_MODE_EXTENDED:
      return ast::ExplainMode::kExtended;
    case Question::Explain::EXPLAIN_MODE_CODEGEN:
      return ast::ExplainMode::kCodegen;
    case Question::Explain::EXPLAIN_MODE_COST:
      return ast::ExplainMode::kCost;
    case Question::Explain::EXPLAIN_MODE_FORMATTED:
      return ast::ExplainMode::kFormatted;
    default:
      return ast::ExplainMode::kSimple;
  }
}

class Analysis {
 public:
  Analysis(ClientSession& session, const Cancellation& cancellation, pb::AnalyzePlanResponse& response)
      : request_(session.session(), cancellation), translator_(request_, session), response_(response) {}

  Status Answer(const Question& question) {
    switch (question.analyze_case()) {
      case Question::kSchema:
        return DescribeSchema(question.schema().plan());
      case Question::kExplain:
        return Explain(question.explain());
      case Question::kIsLocal: {
        HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, Analyze(question.is_local().plan()));
        response_.mutable_is_local()->set_is_local(plan->As<Values>() != nullptr);
        return OkStatus();
      }
      case Question::kIsStreaming:
        response_.mutable_is_streaming();
        return Analyze(question.is_streaming().plan()).status();
      case Question::kSparkVersion:
        response_.mutable_spark_version()->set_version(kSparkVersion);
        return OkStatus();
      case Question::kDdlParse: {
        HEARTH_ASSIGN_OR_RETURN(const Type type, TypeFromText(question.ddl_parse().ddl_string()));
        TypeToProto(type, *response_.mutable_ddl_parse()->mutable_parsed());
        return OkStatus();
      }
      case Question::kJsonToDdl: {
        HEARTH_ASSIGN_OR_RETURN(const Type type, TypeFromText(question.json_to_ddl().json_string()));
        response_.mutable_json_to_ddl()->set_ddl_string(TypeToDdl(type));
        return OkStatus();
      }
      case Question::kSameSemantics: {
        HEARTH_ASSIGN_OR_RETURN(const Fingerprint first, FingerprintOf(question.same_semantics().target_plan()));
        HEARTH_ASSIGN_OR_RETURN(const Fingerprint second, FingerprintOf(question.same_semantics().other_plan()));
        response_.mutable_same_semantics()->set_result(first == second);
        return OkStatus();
      }
      case Question::kSemanticHash: {
        HEARTH_ASSIGN_OR_RETURN(const Fingerprint fingerprint, FingerprintOf(question.semantic_hash().plan()));
        response_.mutable_semantic_hash()->set_result(static_cast<int32_t>(fingerprint.low));
        return OkStatus();
      }
      case Question::kPersist:
        return Persist(question.persist());
      case Question::kUnpersist: {
        HEARTH_ASSIGN_OR_RETURN(const ast::RelationPtr relation, translator_.Relation(question.unpersist().relation()));
        response_.mutable_unpersist();
        return request_.Unpersist(relation);
      }
      case Question::kGetStorageLevel:
        return DescribeStorageLevel(question.get_storage_level().relation());
      case Question::kInputFiles:
        return ListInputFiles(question.input_files().plan());
      default:
        return SqlError(kInvalidPlan, "The request asks for no analysis.");
    }
  }

 private:
  StatusOr<PlanPtr> Analyze(const pb::Plan& plan) {
    HEARTH_ASSIGN_OR_RETURN(const ast::RelationPtr relation, translator_.Relation(plan.root()));
    return request_.Analyze(relation);
  }

  StatusOr<Fingerprint> FingerprintOf(const pb::Plan& plan) {
    HEARTH_ASSIGN_OR_RETURN(const PlanPtr analyzed, Analyze(plan));
    return Fingerprinter().Of(analyzed);
  }

  Status DescribeSchema(const pb::Plan& plan) {
    HEARTH_ASSIGN_OR_RETURN(const PlanPtr analyzed, Analyze(plan));
    pb::DataType& schema = *response_.mutable_schema()->mutable_schema();
    TypeToProto(Type::Struct(SchemaOf(analyzed->output)), schema);
    const std::vector<std::string> metadata = MetadataOfColumns(analyzed);
    for (int i = 0; i < std::ssize(metadata); ++i) {
      if (!metadata[i].empty()) schema.mutable_struct_()->mutable_fields(i)->set_metadata(metadata[i]);
    }
    return OkStatus();
  }

  Status ListInputFiles(const pb::Plan& plan) {
    HEARTH_ASSIGN_OR_RETURN(const PlanPtr analyzed, Analyze(plan));
    std::set<SourcePtr> sources;
    VisitPlan(analyzed, [&](const PlanPtr& node) {
      if (const auto* scan = node->As<Scan>(); scan && scan->source->WithMetadataColumn()) sources.insert(scan->source);
    });
    std::set<std::string> files;
    for (const SourcePtr& source : sources) {
      HEARTH_ASSIGN_OR_RETURN(const PlannedScan scan, source->PlanScan({}, request_.source_context()));
      for (const Split& split : scan.job.splits) files.insert_range(FilesIn(split));
    }
    response_.mutable_input_files()->mutable_files()->Assign(files.begin(), files.end());
    return OkStatus();
  }

  Status Explain(const Question::Explain& explain) {
    HEARTH_ASSIGN_OR_RETURN(const ast::RelationPtr relation, translator_.Relation(explain.plan().root()));
    HEARTH_ASSIGN_OR_RETURN(*response_.mutable_explain()->mutable_explain_string(),
                            request_.Explain(relation, ExplainModeOf(explain.explain_mode())));
    return OkStatus();
  }

  Status Persist(const Question::Persist& persist) {
    HEARTH_ASSIGN_OR_RETURN(const ast::RelationPtr relation, translator_.Relation(persist.relation()));
    response_.mutable_persist();
    return request_.Persist(
        relation, persist.has_storage_level() ? StorageLevelFromProto(persist.storage_level()) : StorageLevel{});
  }

  Status DescribeStorageLevel(std::string_view bytes) {
    HEARTH_ASSIGN_OR_RETURN(const ast::RelationPtr relation, translator_.Relation(bytes));
    HEARTH_ASSIGN_OR_RETURN(const std::optional<StorageLevel> cached, request_.StorageLevelOf(relation));
    const StorageLevel level = cached.value_or(StorageLevel{false, false, false, false, 1});
    pb::StorageLevel& out = *response_.mutable_get_storage_level()->mutable_storage_level();
    out.set_use_disk(level.use_disk);
    out.set_use_memory(level.use_memory);
    out.set_use_off_heap(level.use_off_heap);
    out.set_deserialized(level.deserialized);
    out.set_replication(level.replication);
    return OkStatus();
  }

  const Request request_;
  Translator translator_;
  pb::AnalyzePlanResponse& response_;
};

}  // namespace

Status AnalyzePlan(ClientSession& session, const Question& request, const Cancellation& cancellation,
                   pb::AnalyzePlanResponse& response) {
  return Analysis(session, cancellation, response).Answer(request);
}

}  // namespace hearth::connect
