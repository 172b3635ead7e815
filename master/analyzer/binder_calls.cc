// Calls of scalar, aggregate, window and generator functions.

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/fields.h"
#include "master/analyzer/special_functions.h"
#include "master/analyzer/typed_names.h"

namespace hearth::analysis {
namespace {

using Kind = ast::ExpressionKind;

constexpr ErrorClass kUnresolvedRoutine = AnalysisError("UNRESOLVED_ROUTINE", "42883");
constexpr ErrorClass kUnsupportedSyntax = AnalysisError("INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX", "42000");
constexpr ErrorClass kNestedGenerator = AnalysisError("UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS", "42K0E");
constexpr ErrorClass kNotGenerator = AnalysisError("UNSUPPORTED_GENERATOR.NOT_GENERATOR", "42K0E");
constexpr ErrorClass kDuplicateVariable = AnalysisError("INVALID_LAMBDA_FUNCTION_CALL.DUPLICATE_ARG_NAMES", "42K0D");
constexpr ErrorClass kNestedAggregate = AnalysisError("NESTED_AGGREGATE_FUNCTION", "42607");
constexpr ErrorClass kInvalidWhere = AnalysisError("INVALID_WHERE_CONDITION", "42903");
constexpr ErrorClass kGroupByAggregate = AnalysisError("GROUP_BY_AGGREGATE", "42903");
constexpr ErrorClass kMisplacedGrouping = AnalysisError("UNSUPPORTED_GROUPING_EXPRESSION", "42K0E");
constexpr ErrorClass kAggregateFilterType = AnalysisError("INVALID_AGGREGATE_FILTER.NOT_BOOLEAN", "42903");
constexpr ErrorClass kInvalidAggregateFilter = AnalysisError("INVALID_AGGREGATE_FILTER", "42903");
constexpr ErrorClass kRandomAggregate = AnalysisError("AGGREGATE_FUNCTION_WITH_NONDETERMINISTIC_EXPRESSION", "42845");
constexpr ErrorClass kOuterAggregate =
    AnalysisError("UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.CORRELATED_REFERENCE", "0A000");
constexpr ErrorClass kMissingOver = AnalysisError("WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE", "42601");
constexpr ErrorClass kNotWindowFunction = AnalysisError("UNSUPPORTED_EXPR_FOR_WINDOW", "42P20");
constexpr ErrorClass kDistinctWindow = AnalysisError("DISTINCT_WINDOW_FUNCTION_UNSUPPORTED", "0A000");
constexpr ErrorClass kUnknownWindow = AnalysisError("MISSING_WINDOW_SPECIFICATION", "42P20");
constexpr ErrorClass kWindowNotAllowed = AnalysisError("WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE", "42601");
constexpr ErrorClass kOrderedWindow = AnalysisError("INVALID_WINDOW_SPEC_FOR_AGGREGATION_FUNC", "42601");

bool HasNullTreatment(std::string_view name) {
  return name == "first" || name == "first_value" || name == "last" || name == "last_value" || name == "any_value" ||
         name == "lag" || name == "lead" || name == "nth_value";
}

Status CheckModifiers(const ast::Expression& call, std::string_view name, FunctionKind kind) {
  const auto refuse = [&](std::string_view syntax) {
    return SqlError(kUnsupportedSyntax, "The function `{}` does not take {}.", name, syntax);
  };
  if (call.ignore_nulls.value_or(false) && !HasNullTreatment(name)) return refuse("IGNORE NULLS");
  if (!call.within_group.empty() && !TakesWithinGroup(name)) return refuse("WITHIN GROUP");
  if (kind == FunctionKind::kAggregate) return OkStatus();
  if (call.distinct) return refuse("DISTINCT");
  return call.filter ? refuse("FILTER") : OkStatus();
}

// Spark computes these only over whole partitions.
bool NeedsWholePartition(std::string_view name) {
  return name == "percentile_cont" || name == "percentile_disc" || name == "median";
}

bool IsWholePartition(const ast::WindowSpec& spec) {
  using enum ast::FrameBound::Kind;
  return spec.order_by.empty() && (!spec.frame || (spec.frame->start.kind == kUnboundedPreceding &&
                                                   spec.frame->end.kind == kUnboundedFollowing));
}

// The name of the struct field that `value` becomes, if it has one of its own.
bool NamesItsField(const ast::Expression& value, const NameHints& hints) {
  return value.kind == Kind::kColumn || value.kind == Kind::kAlias || value.kind == Kind::kStar ||
         value.kind == Kind::kRegexColumn || hints.field_accesses.contains(&value);
}

// Replaces each kAggregate in what a function was bound to.
StatusOr<ExprPtr> MapAggregates(const ExprPtr& tree, const std::function<StatusOr<ExprPtr>(const ExprPtr&)>& replace) {
  Status status;
  ExprPtr result = Transform(tree, [&](const ExprPtr& node) {
    if (node->kind != ExprKind::kAggregate) return node;
    const StatusOr<ExprPtr> replaced = replace(node);
    status.Update(replaced.status());
    return replaced.value_or(node);
  });
  HEARTH_RETURN_IF_ERROR(status);
  return result;
}

}  // namespace

StatusOr<ExprPtr> Binder::BindCall(const ast::Expression& call) {
  if (call.name.size() > 1) return SqlError(kUnresolvedRoutine, "No function is named {}.", ast::QuoteName(call.name));
  const std::string name = absl::AsciiStrToLower(call.name[0]);
  const Function* function = env_.eval().functions->Find(name);
  const FunctionKind kind = function ? function->kind : FunctionKind::kScalar;
  if (kind == FunctionKind::kAggregate || kind == FunctionKind::kWindow) {
    HEARTH_RETURN_IF_ERROR(CheckModifiers(call, name, kind));
    if (call.window) return BindWindowCall(call, name, *function);
    if (kind == FunctionKind::kAggregate) return BindAggregate(call, name, *function);
    return SqlError(kMissingOver, "The window function `{}` needs an OVER clause.", name);
  }
  HEARTH_ASSIGN_OR_RETURN(ExprPtr result, BindScalarCall(call, name, function));
  HEARTH_RETURN_IF_ERROR(CheckModifiers(call, name, kind));
  if (call.window) return SqlError(kNotWindowFunction, "`{}` is neither an aggregate nor a window function.", name);
  return result;
}

StatusOr<ExprPtr> Binder::BindScalarCall(const ast::Expression& call, const std::string& name,
                                         const Function* function) {
  if (name == "struct") return BindStruct(call);
  if (name == "input_file_name" || name.starts_with("input_file_block_")) return BindInputFile(call, name);
  if (name == "window") return BindTimeWindow(call);
  if (name == "grouping" || name == "grouping_id") return BindGroupingCall(call.args, name == "grouping_id");
  if (IsGenerator(name)) {
    return SqlError(kNestedGenerator, "The generator `{}` must be a whole column of a SELECT, or stand in FROM.", name);
  }
  HEARTH_ASSIGN_OR_RETURN(Exprs args, BindArguments(call, name, function));
  HEARTH_RETURN_IF_ERROR(env_.analysis.char_columns.PadComparison(name, args, env_));
  if (const ast::ExpressionPtr shown = NamedAfter(call, name, args))
    name_hints_.texts[&call] = ColumnName(*shown, name_hints_, env_.eval());
  return BindScalarFunction(name, std::move(args), env_);
}

StatusOr<Exprs> Binder::BindArguments(const ast::Expression& call, const std::string& name, const Function* function) {
  Exprs args;
  args.reserve(call.args.size());
  HEARTH_ASSIGN_OR_RETURN(const std::optional<ast::Expressions> reordered, PlaceNamedArguments(name, call.args));
  for (const ast::ExpressionPtr& arg : reordered ? *reordered : call.args) {
    if (arg->kind == Kind::kLambda && function && function->lambda_parameters) {
      HEARTH_ASSIGN_OR_RETURN(ExprPtr lambda, BindLambda(*arg, args, function));
      args.push_back(std::move(lambda));
    } else if (arg->kind != Kind::kStar && !IsRegex(*arg)) {
      HEARTH_ASSIGN_OR_RETURN(args.emplace_back(), Bind(*arg));
    } else if (name == "count" && arg->kind == Kind::kStar && call.args.size() == 1 && !call.distinct &&
               arg->args.empty()) {
      if (!arg->name.empty()) return SqlError(kInvalidStar, "Write count(*), or name the columns to count.");
      name_hints_.texts[arg.get()] = "1";
      args.push_back(MakeInt(1));
    } else {
      HEARTH_ASSIGN_OR_RETURN(const NamedList values, BindNamed(*arg));
      name_hints_.ListNames(*arg, values);
      for (const Named& value : values) args.push_back(value.expr);
    }
  }
  return args;
}

StatusOr<ExprPtr> Binder::BindLambda(const ast::Expression& lambda, const Exprs& earlier_args,
                                     const Function* function) {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Type> types, function->lambda_parameters(earlier_args, lambda.name.size()));
  Attributes variables;
  for (const std::string& name : lambda.name) {
    if (std::ranges::any_of(variables, [&](const Attribute& other) { return env_.SameName(other.name, name); })) {
      return SqlError(kDuplicateVariable, "The lambda has two variables named `{}`.", name);
    }
    variables.push_back({NewColumnId(), name, types.at(variables.size())});
  }
  lambda_variables_.insert(lambda_variables_.end(), variables.begin(), variables.end());
  const StatusOr<ExprPtr> body = Bind(*lambda.args[0]);
  lambda_variables_.resize(lambda_variables_.size() - variables.size());
  if (!body.ok()) return body;
  return MakeLambda(std::move(variables), *body);
}

StatusOr<ExprPtr> Binder::BindInputFile(const ast::Expression& call, const std::string& name) {
  if (!call.args.empty()) return SqlError(kWrongArgumentCount, "`{}` takes no arguments.", name);
  const bool is_name = name == "input_file_name";
  HEARTH_ASSIGN_OR_RETURN(const Found metadata, FindMetadata({}));
  if (!metadata.value.expr) {
    if (clause_ != Clause::kOther && !ReadsFiles(block_.input->plan)) return is_name ? MakeString("") : MakeLong(-1);
    return SqlError(kUnsupportedFeature, "`{}` is supported only before any union, aggregate or join condition.", name);
  }
  if (!is_name) return AccessField(metadata.value.expr, name.substr(std::strlen("input_")), env_);
  return env_.Call("regexp_replace", {AccessField(metadata.value.expr, "file_path", env_), MakeString("^file:/+"),
                                      MakeString("file:///")});
}

StatusOr<ExprPtr> Binder::BindStruct(const ast::Expression& call) {
  NamedList fields;
  for (const ast::ExpressionPtr& arg : call.args) {
    HEARTH_ASSIGN_OR_RETURN(NamedList values, BindNamed(*arg));
    if (arg->kind == Kind::kStar) name_hints_.ListNames(*arg, values);
    if (!NamesItsField(*arg, name_hints_)) values[0].name = absl::StrCat("col", fields.size() + 1);
    if (name_hints_.field_accesses.contains(arg.get())) values[0].name = arg->args[1]->value.text();
    std::ranges::move(values, std::back_inserter(fields));
  }
  return StructOf(fields);
}

StatusOr<Generator> Binder::BindGenerator(const ast::Name& function, const ast::Expressions& args, bool outer) {
  const std::string name = absl::AsciiStrToLower(absl::StrJoin(function, "."));
  if (!IsGenerator(name)) return SqlError(kNotGenerator, "`{}` is not a generator such as `explode`.", name);
  const absl::Cleanup restore = [this, outside = std::exchange(within_, Within::kWindowOrGenerator)] {
    within_ = outside;
  };
  HEARTH_ASSIGN_OR_RETURN(const Exprs values, BindArguments({.args = args}, name, nullptr));
  return MakeGenerator(name, values, outer, env_);
}

StatusOr<ExprPtr> Binder::BindTimeWindow(const ast::Expression& call) {
  if (clause_ >= Clause::kWhere) return SqlError(kMisplacedExpression, "`window` belongs in SELECT or GROUP BY.");
  const absl::Cleanup restore = [this, outside = std::exchange(within_, Within::kWindowOrGenerator)] {
    within_ = outside;
  };
  HEARTH_ASSIGN_OR_RETURN(Exprs args, BindAll(call.args));
  name_hints_.texts[&call] = "window";
  for (const Block::TimeWindow& known : block_.time_windows) {
    const auto same = [](const ExprPtr& a, const ExprPtr& b) { return SameExpr(*a, *b); };
    if (std::ranges::equal(known.args, args, same)) return known.generator.columns[0].expr;
  }
  HEARTH_ASSIGN_OR_RETURN(Generator generator, MakeTimeWindows(args, env_));
  return block_.time_windows.emplace_back(std::move(args), std::move(generator)).generator.columns[0].expr;
}

StatusOr<ExprPtr> Binder::BindGroupingCall(const ast::Expressions& args, bool is_id) {
  if (!is_id && args.size() != 1) return SqlError(kWrongArgumentCount, "`grouping` takes 1 argument.");
  if (!CheckAggregatesAllowed("grouping").ok()) {
    return SqlError(kMisplacedGrouping, "grouping() and grouping_id() need GROUPING SETS, CUBE or ROLLUP before them.");
  }
  const absl::Cleanup restore = [this, outside = std::exchange(within_, Within::kAggregate)] { within_ = outside; };
  HEARTH_ASSIGN_OR_RETURN(Exprs keys, BindAll(args));
  ++input_reads_;
  return block_.aggregation.AddGroupingCall(std::move(keys), is_id);
}

Status Binder::CheckAggregatesAllowed(std::string_view function) const {
  switch (clause_) {
    case Clause::kGroupBy:
      return SqlError(kGroupByAggregate, "GROUP BY cannot contain the aggregate `{}`.", function);
    case Clause::kWhere:
      return SqlError(kInvalidWhere, "WHERE cannot contain the aggregate `{}`. Use HAVING.", function);
    case Clause::kSort:
    case Clause::kOther:
      return SqlError(kMisplacedExpression, "The aggregate `{}` cannot be used here.", function);
    default:
      return OkStatus();
  }
}

StatusOr<std::vector<SortKey>> Binder::BindSortKeys(const std::vector<ast::SortOrder>& orders) {
  std::vector<SortKey> keys;
  for (const ast::SortOrder& order : orders) {
    HEARTH_ASSIGN_OR_RETURN(ExprPtr key, Bind(*order.expr));
    keys.push_back({std::move(key), order.descending, order.nulls_first});
  }
  return keys;
}

StatusOr<ExprPtr> Binder::BindAggregateTree(const ast::Expression& call, const std::string& name,
                                            const Function& function) {
  // An aggregate is computed outside any lambda that it stands in.
  const absl::Cleanup restore = [this, outside = std::exchange(lambda_variables_, {})] { lambda_variables_ = outside; };
  HEARTH_ASSIGN_OR_RETURN(Exprs args, BindArguments(call, name, &function));
  HEARTH_ASSIGN_OR_RETURN(const std::vector<SortKey> order, BindSortKeys(call.within_group));
  ExprPtr filter;
  if (call.filter) {
    HEARTH_ASSIGN_OR_RETURN(filter, BindCondition(*call.filter, kAggregateFilterType));
    if (!IsDeterministic(*filter) || block_.aggregation.IsReadBy(*filter) || block_.windows.IsReadBy(*filter)) {
      return SqlError(kInvalidAggregateFilter, "FILTER cannot be random, or hold an aggregate or a window function.");
    }
  }
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr tree, BindAggregateFunction(name, std::move(args), order, call.distinct, env_));
  if (!call.distinct && !filter && !call.ignore_nulls.value_or(false)) return tree;
  return MapAggregates(tree, [&](const ExprPtr& node) {
    Expr modified = *node;
    modified.distinct |= call.distinct;
    modified.ignore_nulls |= call.ignore_nulls.value_or(false);
    if (filter) modified.filter = node->filter ? MakeAnd({filter, node->filter}) : filter;
    return std::make_shared<const Expr>(std::move(modified));
  });
}

StatusOr<ExprPtr> Binder::BindAggregate(const ast::Expression& call, const std::string& name,
                                        const Function& function) {
  const absl::Cleanup restore = [this, outside = std::exchange(within_, Within::kAggregate)] { within_ = outside; };
  const size_t input_reads = input_reads_;
  const size_t outer_reads = outer_reads_;
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr tree, BindAggregateTree(call, name, function));
  // An aggregate of nothing but outer columns belongs to the outer query.
  const bool is_outer = input_reads_ == input_reads && outer_reads_ > outer_reads;
  if (is_outer && env_.outer->clause_ != Clause::kHaving) {
    return SqlError(kOuterAggregate, "`{}` aggregates the outer query, which only a subquery in HAVING may do.", name);
  }
  Binder& owner = is_outer ? *env_.outer : *this;
  HEARTH_RETURN_IF_ERROR(owner.CheckAggregatesAllowed(name));
  ++owner.input_reads_;
  return MapAggregates(tree, [&](const ExprPtr& node) -> StatusOr<ExprPtr> {
    if (owner.block_.aggregation.IsReadBy(*node) || block_.windows.IsReadBy(*node)) {
      return SqlError(kNestedAggregate, "`{}` cannot contain an aggregate or a window function. Use a subquery.", name);
    }
    if (!std::ranges::all_of(node->args, [](const ExprPtr& arg) { return IsDeterministic(*arg); })) {
      return SqlError(kRandomAggregate, "The argument of `{}` is random. Compute it in a subquery.", name);
    }
    return owner.block_.aggregation.Add(node);
  });
}

StatusOr<const ast::WindowSpec*> Binder::FindWindow(const ast::WindowSpec& written) const {
  const ast::WindowSpec* spec = &written;
  for (size_t steps = 0; !spec->reference.empty(); ++steps) {
    const auto* known = block_.named_windows;
    const auto has_name = [&](const auto& window) { return env_.SameName(window.first, spec->reference); };
    if (!known || steps > known->size() || std::ranges::none_of(*known, has_name)) {
      return SqlError(kUnknownWindow, "The WINDOW clause does not define `{}`.", spec->reference);
    }
    spec = &std::ranges::find_if(*known, has_name)->second;
  }
  return spec;
}

StatusOr<BoundWindow> Binder::BindWindow(const ast::WindowSpec& spec) {
  BoundWindow window;
  HEARTH_ASSIGN_OR_RETURN(window.partition_by, BindAll(spec.partition_by));
  HEARTH_ASSIGN_OR_RETURN(window.order_by, BindSortKeys(spec.order_by));
  if (!spec.frame) return window;
  BoundWindow::Frame& frame = window.frame.emplace(spec.frame->range);
  for (const auto& [written, edge] :
       {std::pair(&spec.frame->start, &frame.start), std::pair(&spec.frame->end, &frame.end)}) {
    edge->kind = written->kind;
    if (!written->offset) continue;
    HEARTH_ASSIGN_OR_RETURN(edge->offset, Bind(*written->offset));
  }
  return window;
}

StatusOr<ExprPtr> Binder::BindWindowCall(const ast::Expression& call, const std::string& name,
                                         const Function& function) {
  if (clause_ != Clause::kSelect && clause_ != Clause::kSort && clause_ != Clause::kSortOfAggregate) {
    return SqlError(clause_ == Clause::kGroupBy || clause_ == Clause::kOther ? kMisplacedExpression : kWindowNotAllowed,
                    "The window function `{}` can only be used in SELECT and ORDER BY.", name);
  }
  if (call.filter) return SqlError(kUnsupportedFeature, "FILTER is not supported in a window function. Use CASE.");
  if (call.distinct) return SqlError(kDistinctWindow, "DISTINCT cannot be used in the window function `{}`.", name);
  HEARTH_ASSIGN_OR_RETURN(const ast::WindowSpec* spec, FindWindow(*call.window));
  name_hints_.windows[&call] = spec;
  const absl::Cleanup restore = [this, outside = std::exchange(within_, Within::kWindowOrGenerator)] {
    within_ = outside;
  };
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr tree, BindAggregateTree(call, name, function));
  if ((NeedsWholePartition(name) || (!call.within_group.empty() && name != "mode")) && !IsWholePartition(*spec)) {
    return SqlError(kOrderedWindow, "The window of `{}` can have neither an ORDER BY nor a frame.", name);
  }
  HEARTH_ASSIGN_OR_RETURN(const BoundWindow window, BindWindow(*spec));
  ++input_reads_;
  return MapAggregates(tree, [&](const ExprPtr& node) {
    return block_.windows.Add(node, window, function.kind == FunctionKind::kWindow, env_);
  });
}

}  // namespace hearth::analysis
