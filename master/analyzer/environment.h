#pragma once

#include "master/analyzer/analyzer.h"
#include "master/analyzer/char_columns.h"
#include "master/analyzer/size_limits.h"

namespace hearth::analysis {

class Binder;

// The state of one call of Analyze.
struct Analysis {
  explicit Analysis(const AnalysisContext& given);

  const AnalysisContext& context;
  const bool case_sensitive;
  // Each use of each DataFrame, by its plan id.
  absl::flat_hash_map<int64_t, std::vector<ScopePtr>> frames;
  CharColumns char_columns;
  SizeLimits size_limits;
  // The origins of the keys that outer USING joins left out. The key that remains has other values.
  IdSet outer_join_keys;
  bool shares_plans = false;
  int depth = 0;
};

// Counts one level of recursion for as long as it lives.
class Nesting {
 public:
  explicit Nesting(Analysis& analysis) : depth_(++analysis.depth) {}
  ~Nesting() { --depth_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  Status Check() const;

 private:
  int& depth_;
};

// The names from one WITH.
struct CommonTables {
  struct Table {
    std::string name;
    ScopePtr scope;         // Null for a recursive table within its own definition.
    int64_t shared_id = 0;  // 0 if it refers to an outer query, and so cannot run once for all its uses.
  };
  std::vector<Table> tables;
  const CommonTables* enclosing = nullptr;
};

// A join hint that waits for the relations it names.
struct PendingHint {
  JoinHint hint = JoinHint::kNone;
  std::vector<ast::Name> relations;
  const PendingHint* enclosing = nullptr;
};

// What surrounds a relation. The pointers lead up the call stack, and may be null.
struct Environment {
  Analysis& analysis;
  Binder* outer = nullptr;
  const CommonTables* common_tables = nullptr;
  const ast::WithParameters* parameters = nullptr;
  const PendingHint* hints = nullptr;

  const AnalysisContext& context() const { return analysis.context; }
  const EvalContext& eval() const { return analysis.context.eval; }
  bool ansi() const { return eval().ansi; }
  bool case_sensitive() const { return analysis.case_sensitive; }
  bool SameName(std::string_view a, std::string_view b) const { return analysis::SameName(a, b, case_sensitive()); }

  // Binds a built-in function. If an argument is an error, so is the result, which lets calls nest.
  StatusOr<ExprPtr> Call(std::string_view function, std::initializer_list<StatusOr<ExprPtr>> args) const;
  StatusOr<ExprPtr> CallWith(std::string_view function, Exprs args) const;
  // In the session's mode.
  StatusOr<ExprPtr> Cast(const StatusOr<ExprPtr>& input, const Type& type) const;
  // A literal with the value of a constant expression.
  StatusOr<ExprPtr> Fold(const StatusOr<ExprPtr>& constant) const;
};

// Like CommonType, but it never converts between strings and other types.
std::optional<Type> CommonTypeKeepingText(const Type& a, const Type& b, const Environment& env);

// Whether its value can be known before any row is read.
bool IsConstant(const Expr& expr);

}  // namespace hearth::analysis
