#include "common/expr/switches.h"
#include "common/functions/coercion.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/fields.h"

namespace hearth {
namespace analysis {
namespace {

constexpr ErrorClass kTooManyColumns = AnalysisError("INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS", "21S01");
constexpr ErrorClass kTooFewColumns = AnalysisError("INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS", "21S01");
constexpr ErrorClass kExtraColumn = AnalysisError("INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_COLUMNS", "KD000");
constexpr ErrorClass kMissingColumn = AnalysisError("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_FIND_DATA", "KD000");

// Decides which value each column of a table gets.
class Assignments {
 public:
  Assignments(const InsertTarget& target, const Environment& env)
      : target_(target), env_(env), columns_(ColumnsOf(AttributesOf(target.schema))), values_(columns_.size()) {}

  Status AssignFixed() {
    for (const auto& [name, written] : target_.fixed) {
      HEARTH_ASSIGN_OR_RETURN(const Named* column, columns_.Require(name, env_.case_sensitive()));
      const StatusOr<ExprPtr> value = BindConstant(*written, "A partition's value", env_);
      HEARTH_ASSIGN_OR_RETURN(ExprPtr cast, env_.Fold(env_.Cast(value, WithoutCharLengths(column->type()))));
      HEARTH_RETURN_IF_ERROR(Assign(column, std::move(cast)));
    }
    return OkStatus();
  }

  Status AssignByName(const Attributes& query) {
    for (const Attribute& source : query) {
      const ColumnSet::Matches matches = columns_.WithName(source.name, env_.case_sensitive());
      if (matches.empty()) return SqlError(kExtraColumn, "The table {} has no column `{}`.", target_.name, source.name);
      ExprPtr value = MakeColumnRef(source);
      if (const Type& type = matches[0]->type(); type.IsNested() && source.type.Is(type.id())) {
        HEARTH_ASSIGN_OR_RETURN(value, ConvertByName(value, WithoutCharLengths(type), env_));
      }
      HEARTH_RETURN_IF_ERROR(Assign(matches[0], std::move(value)));
    }
    return OkStatus();
  }

  Status AssignByPosition(const Attributes& query) {
    std::vector<const Named*> filled;
    for (const std::string& name : target_.columns) {
      HEARTH_ASSIGN_OR_RETURN(filled.emplace_back(), columns_.Require(name, env_.case_sensitive()));
    }
    for (size_t i = 0; target_.columns.empty() && i < columns_.size(); ++i) {
      if (!values_[i]) filled.push_back(&columns_[i]);
    }
    if (filled.size() != query.size()) {
      return SqlError(query.size() > filled.size() ? kTooManyColumns : kTooFewColumns,
                      "The query has {} columns, but {} are to be filled in the table {}.", query.size(), filled.size(),
                      target_.name);
    }
    for (size_t i = 0; i < query.size(); ++i) HEARTH_RETURN_IF_ERROR(Assign(filled[i], MakeColumnRef(query[i])));
    return OkStatus();
  }

  StatusOr<Project> Finish() const {
    Project project;
    for (size_t i = 0; i < values_.size(); ++i) {
      Field field = target_.schema[i];
      if (env_.eval().Has(Switch::kCharsAreStrings)) field.type = WithoutCharLengths(field.type);
      if (!values_[i] && !field.nullable) {
        return SqlError(kMissingColumn, "The column `{}` of the table {} needs a value.", field.name, target_.name);
      }
      ExprPtr value = values_[i] ? values_[i] : MakeLiteral(TypeId::kVoid, {});
      if (env_.eval().Has(Switch::kLenientStores)) {
        HEARTH_ASSIGN_OR_RETURN(value, BindCast(value, field.type, EvalMode::kLegacy));
      }
      HEARTH_ASSIGN_OR_RETURN(ExprPtr stored, BindStoreAssignment(value, field, target_.name));
      project.columns.push_back(NameExpr(field.name, std::move(stored)));
    }
    return project;
  }

 private:
  Status Assign(const Named* column, ExprPtr value) {
    ExprPtr& slot = values_[columns_.IndexOf(column)];
    if (slot) return SqlError(kColumnExists, "The column `{}` is given two values.", column->name);
    slot = std::move(value);
    return OkStatus();
  }

  const InsertTarget& target_;
  const Environment& env_;
  const ColumnSet columns_;
  Exprs values_;
};

}  // namespace
}  // namespace analysis

StatusOr<PlanPtr> ConformToTable(const PlanPtr& query, const InsertTarget& target, const AnalysisContext& context) {
  analysis::Analysis state(context);
  const analysis::Environment env{.analysis = state};
  analysis::Assignments assignments(target, env);
  HEARTH_RETURN_IF_ERROR(assignments.AssignFixed());
  HEARTH_RETURN_IF_ERROR(target.by_name ? assignments.AssignByName(query->output)
                                        : assignments.AssignByPosition(query->output));
  HEARTH_ASSIGN_OR_RETURN(Project project, assignments.Finish());
  return MakePlan(std::move(project), {query});
}

}  // namespace hearth
