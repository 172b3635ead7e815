// Computes a constant SQL expression, which reaches the functions and their small parsers. It can see no table or file.

#include "common/functions/builtins.h"
#include "common/settings/settings.h"
#include "master/analyzer/analyzer.h"
#include "master/sql/parser.h"
#include "tests/fuzz/fuzz.h"

namespace hearth {
namespace {

class EmptyCatalog : public Catalog {
 public:
  StatusOr<ResolvedTable> Resolve(const ast::Name&, const Options&) const override {
    return SqlError(kTableNotFound, "There are no tables.");
  }
  std::string current_database() const override { return "default"; }
};

Status Compute(const ast::Expression& expression, bool ansi) try {
  static const Settings settings;
  const EvalContext eval{.functions = &Builtins(), .ansi = ansi};
  const auto run = [](const PlanPtr&) { return ValueRows(); };
  return AnalyzeConstant(expression, {EmptyCatalog(), settings, eval, 1, "user", run}).status();
} catch (...) {
  return CurrentExceptionToStatus();
}

}  // namespace

void Fuzz(std::string_view input) {
  const StatusOr<ast::ExpressionPtr> expression = ParseExpression(input);
  if (!expression.ok()) return;
  for (const bool ansi : {true, false}) CheckNotInternal(Compute(**expression, ansi));
}

}  // namespace hearth
