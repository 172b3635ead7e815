// The internal functions that PySpark's pandas API calls, in terms of public ones.
#include "master/connect/errors.h"
#include "master/connect/translator.h"

namespace hearth::connect {
namespace {

using ast::Call;
using ast::ExpressionPtr;

ExpressionPtr RowNumbersFromZero() {
  ast::Expression number = *Call("row_number", {});
  number.window =
      std::make_shared<const ast::WindowSpec>(ast::WindowSpec{.order_by = {{Call("monotonically_increasing_id", {})}}});
  return Call("-", {ast::Share(std::move(number)), LongLiteral(1)});
}

// The last argument is the degrees of freedom to take off.
StatusOr<ExpressionPtr> Moment(std::string_view stem, ast::Expressions args) {
  if (args.empty() || args.back()->kind != ast::ExpressionKind::kLiteral || args.back()->value.integer() >> 1 != 0) {
    return SqlError(kUnsupportedFeature, "Hearth computes `{}` only with a ddof of 0 or 1.", stem);
  }
  const bool of_sample = args.back()->value.integer() == 1;
  args.pop_back();
  return Call(absl::StrCat(stem, of_sample ? "_samp" : "_pop"), std::move(args));
}

}  // namespace

StatusOr<ExpressionPtr> PandasFunction(std::string_view name, const ast::Expressions& args) {
  if (name == "distributed_id") return Call("monotonically_increasing_id", args);
  if (name == "distributed_sequence_id") return RowNumbersFromZero();
  if (name == "pandas_stddev" || name == "pandas_var" || name == "pandas_covar") {
    return Moment(name.substr(name.find('_') + 1), args);
  }
  if (name.starts_with("pandas_") || name == "ewm" || name == "null_index" || name == "collect_top_k" ||
      name == "timestamp_ntz_to_long") {
    return SqlError(kUnsupportedFeature, "Hearth lacks the pandas API's function `{}`.", name);
  }
  return nullptr;
}

}  // namespace hearth::connect
