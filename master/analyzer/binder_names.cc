// What the names in expressions refer to.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/expr/switches.h"
#include "common/settings/settings.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/fields.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kAmbiguousAlias = AnalysisError("AMBIGUOUS_LATERAL_COLUMN_ALIAS", "42702");
constexpr ErrorClass kAmbiguousFrameColumn = AnalysisError("AMBIGUOUS_COLUMN_REFERENCE", "42702");
constexpr ErrorClass kForeignFrameColumn = AnalysisError("CANNOT_RESOLVE_DATAFRAME_COLUMN", "42704");
constexpr ErrorClass kUnresolvedStar = AnalysisError("CANNOT_RESOLVE_STAR_EXPAND", "42704");
constexpr ErrorClass kExceptOverlaps = AnalysisError("EXCEPT_OVERLAPPING_COLUMNS", "42702");
constexpr ErrorClass kAliasInAggregate =
    AnalysisError("UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_AGGREGATE_FUNC", "0A000");
constexpr ErrorClass kAliasInWindow = AnalysisError("UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_WINDOW", "0A000");

// Functions that may be written without parentheses, where no column has their name.
bool IsBareFunction(std::string_view name) {
  return name == "current_date" || name == "current_timestamp" || name == "current_user" || name == "session_user" ||
         name == "user" || name == "grouping__id";
}

using Path = std::span<const std::string>;

// Drops from `values` what `paths` lead to. A path starts with the name of one of them, and may go on into structs.
StatusOr<NamedList> DropPaths(const NamedList& values, const std::vector<std::pair<size_t, Path>>& paths,
                              const Environment& env) {
  NamedList kept;
  for (size_t i = 0; i < values.size(); ++i) {
    std::vector<Path> within;
    for (const auto& [index, path] : paths) {
      if (index == i) within.push_back(path);
    }
    if (within.empty()) {
      kept.push_back(values[i]);
    } else if (std::ranges::any_of(within, &Path::empty)) {
      if (within.size() > 1) return SqlError(kExceptOverlaps, "EXCEPT names `{}` more than once.", values[i].name);
    } else {
      if (!values[i].type().Is(TypeId::kStruct)) {
        return SqlError(kNotExtractable, "EXCEPT cannot drop a field of `{}`, which is not a struct.", values[i].name);
      }
      const ColumnSet fields = FieldsOf(values[i].expr);
      std::vector<std::pair<size_t, Path>> deeper;
      for (const Path path : within) {
        HEARTH_RETURN_IF_ERROR(AccessField(values[i].expr, path[0], env).status());
        deeper.emplace_back(fields.IndexOf(fields.WithName(path[0], env.case_sensitive())[0]), path.subspan(1));
      }
      HEARTH_ASSIGN_OR_RETURN(const NamedList rest, DropPaths(fields.list(), deeper, env));
      kept.push_back({StructOf(rest), values[i].name});
    }
  }
  return kept;
}

StatusOr<NamedList> DropExcepted(const ColumnSet& values, const ast::Expressions& excepted, const Environment& env) {
  std::vector<std::pair<size_t, Path>> paths;
  for (const ast::ExpressionPtr& column : excepted) {
    HEARTH_ASSIGN_OR_RETURN(const ColumnSet::Match match, values.Find(column->name, env.case_sensitive()));
    if (!match.column) return UnresolvedColumn(column->name, values.FullNames());
    paths.emplace_back(values.IndexOf(match.column), Path(column->name).subspan(match.parts));
  }
  return DropPaths(values.list(), paths, env);
}

}  // namespace

StatusOr<Named> Binder::BindColumn(const ast::Expression& column) {
  if (column.kind == ast::ExpressionKind::kIdentifier) {
    HEARTH_ASSIGN_OR_RETURN(ast::Name name, BindIdentifier(*column.args[0], env_));
    name_hints_.texts[&column] = name.back();
    const ast::ExpressionPtr named = ast::ColumnRef(std::move(name));
    StatusOr<Named> bound = BindColumn(*named);
    name_hints_.texts.erase(named.get());
    return bound;
  }
  const ast::Name& name = column.name;
  HEARTH_ASSIGN_OR_RETURN(Found found, FindAnywhere(column));
  if (!found.value.expr) {
    const std::string function = absl::AsciiStrToLower(name[0]);
    if (name.size() > 1 || !IsBareFunction(function)) {
      const bool sorts_items = clause_ == Clause::kSortOfAggregate || clause_ == Clause::kHaving;
      return UnresolvedColumn(name, (sorts_items ? block_.outputs : block_.input->columns).FullNames());
    }
    const std::string& text = name_hints_.texts[&column] =
        function == "grouping__id" ? "grouping_id()" : function + "()";
    Named call{.name = function == "grouping__id" ? name[0] : text};
    HEARTH_ASSIGN_OR_RETURN(call.expr, BindCall(*ast::Call(text.substr(0, text.size() - 2), {})));
    return call;
  }
  if (found.parts > 1) name_hints_.texts.try_emplace(&column, absl::StrJoin(Path(name).subspan(found.parts - 1), "."));
  Named value = std::move(found.value);
  for (const std::string& field : Path(name).subspan(found.parts)) {
    HEARTH_ASSIGN_OR_RETURN(ExprPtr inner, AccessField(value.expr, field, env_));
    value = {std::move(inner)};
  }
  value.name = name.back();
  return value;
}

StatusOr<Binder::Found> Binder::FindAnywhere(const ast::Expression& column) {
  for (auto variable = lambda_variables_.rbegin(); variable != lambda_variables_.rend(); ++variable) {
    if (column.plan_id || !env_.SameName(variable->name, column.name[0])) continue;
    ast::Name shown = column.name;
    shown[0] = "namedlambdavariable()";
    name_hints_.texts[&column] = absl::StrJoin(shown, ".");
    return Found{{MakeColumnRef(*variable)}, 1};
  }
  // A column that was taken from the outer DataFrame is not the subquery's own of the same name.
  const auto has_it = [&](Binder& binder) { return binder.FindInDataFrame(column).value_or(Found()).value.expr; };
  const bool is_outer = column.plan_id && env_.outer && !has_it(*this) && has_it(*env_.outer);
  HEARTH_ASSIGN_OR_RETURN(Found found, is_outer ? Found() : FindLocally(column));
  if (found.value.expr || !env_.outer) return found;
  // As in Spark, a subquery sees only the query directly around it.
  HEARTH_ASSIGN_OR_RETURN(found, env_.outer->FindLocally(column));
  if (!found.value.expr) return found;
  const ast::Name qualifier = found.value.qualifier ? *found.value.qualifier : ast::Name();
  const ast::Name rest(column.name.begin() + found.parts, column.name.end());
  name_hints_.texts[&column] = absl::StrCat("outer(", absl::StrJoin(qualifier, "."), qualifier.empty() ? "" : ".",
                                            found.value.name, rest.empty() ? ")" : ").", absl::StrJoin(rest, "."));
  found.value = ReadOuter(found.value);
  return found;
}

StatusOr<Binder::Found> Binder::FindLocally(const ast::Expression& column) {
  const bool sorts_items = clause_ == Clause::kSortOfAggregate || clause_ == Clause::kFilterOfAggregate;
  const auto names_one_item = [&] {
    return block_.outputs.WithName(column.name[0], env_.case_sensitive()).size() == 1;
  };
  if (column.plan_id && !(sorts_items && within_ == Within::kNothing && names_one_item())) {
    HEARTH_ASSIGN_OR_RETURN(Found found, FindInDataFrame(column));
    if (found.value.expr) return found;
  }
  if ((sorts_items || prefer_items_) && within_ != Within::kAggregate) {
    const StatusOr<Found> item = FindInItems(column.name);
    if (item.ok() && item->value.expr) return item;
    // An ambiguous name may still mean one column of the input.
    const StatusOr<Found> input = FindInInput(column.name);
    return item.ok() || (sorts_items && input.ok() && input->value.expr) ? input : item;
  }
  const StatusOr<Found> input = FindInInput(column.name);
  if (!input.ok()) {
    const StatusOr<Found> item = clause_ == Clause::kHaving ? FindInItems(column.name) : input;
    return item.ok() && item->value.expr ? item : input;
  }
  if (!input->value.expr && sees_items()) {
    const StatusOr<Found> item = FindInItems(column.name);
    if (item.ok() && item->value.expr && clause_ == Clause::kSelect && column.name.size() == 1) {
      name_hints_.texts[&column] = absl::StrCat("lateralAliasReference(", column.name[0], ")");
    }
    return item;
  }
  if (clause_ == Clause::kHaving) {
    met_name_of_input_and_item_ |= !block_.outputs.WithName(column.name[0], env_.case_sensitive()).empty();
  }
  return input;
}

Named Binder::ReadInput(const Named& column) {
  ++input_reads_;
  const NamedList& visible = block_.input->columns.list();
  if (std::less()(&column, visible.data()) || !std::less()(&column, visible.data() + visible.size())) {
    block_.dropped.push_back(column.id());
  }
  return column;
}

Named Binder::ReadOuter(const Named& column) {
  ++outer_reads_;
  env_.outer->read_by_subquery_.push_back(column.name);
  block_.outer_columns.insert(column.id());
  return {column.expr, column.name};
}

StatusOr<Binder::Found> Binder::FindInInput(const ast::Name& name) {
  Status ambiguity;  // A sort passes over a name that is ambiguous, if it means one column further down.
  for (const Scope* scope = block_.input.get(); scope; scope = sees_dropped_columns() ? scope->below.get() : nullptr) {
    for (const ColumnSet* columns : {&scope->columns, &scope->hidden}) {
      const StatusOr<ColumnSet::Match> match = columns->Find(name, env_.case_sensitive(), columns == &scope->hidden);
      ambiguity.Update(match.status());
      if (!match.ok() && clause_ != Clause::kSort) return ambiguity;
      if (match.ok() && match->column) return Found{ReadInput(*match->column), match->parts};
    }
  }
  HEARTH_RETURN_IF_ERROR(ambiguity);
  if (!block_.time_windows.empty() && env_.SameName(name[0], "window")) {
    return Found{block_.time_windows[0].generator.columns[0], 1};
  }
  const auto metadata =
      std::ranges::find_if(name, [&](const std::string& part) { return env_.SameName(part, kMetadataColumn); });
  return metadata == name.end() ? Found{} : FindMetadata({name.begin(), metadata});
}

StatusOr<Binder::Found> Binder::FindMetadata(std::span<const std::string> qualifier) {
  if (clause_ == Clause::kOther) return Found{};
  std::vector<MetadataScan> scans = FindMetadataScans(block_.input->plan);
  std::erase_if(scans, [&](const MetadataScan& scan) {
    return !qualifier.empty() && std::ranges::none_of(scan.plain->output, [&](const Attribute& column) {
      const Named* visible = FindOrigin(column.id);
      return visible && visible->IsQualifiedBy(qualifier, env_.case_sensitive());
    });
  });
  if (scans.empty()) return Found{};
  if (scans.size() > 1) return SqlError(kAmbiguousReference, "Several tables here read files. Write table._metadata.");
  auto scan = std::ranges::find(block_.metadata_scans, scans[0].plain, &MetadataScan::plain);
  if (scan == block_.metadata_scans.end()) scan = block_.metadata_scans.insert(scan, scans[0]);
  Attribute column = scan->column();
  column.nullable = true;  // An outer join may lie in between.
  return Found{ReadInput(ColumnOf(column)), qualifier.size() + 1};
}

StatusOr<Binder::Found> Binder::FindInItems(const ast::Name& name) {
  const ColumnSet& outputs = block_.outputs;
  if (clause_ == Clause::kGroupBy && !env_.context().settings.group_by_aliases) return Found{};
  if (clause_ == Clause::kSelect && env_.eval().Has(Switch::kNoLateralAliases)) return Found{};
  StatusOr<ColumnSet::Match> match = outputs.Find(name, env_.case_sensitive());
  if (!match.ok() && clause_ == Clause::kSelect) {
    return SqlError(kAmbiguousAlias, "Several earlier columns are named {}.", ast::QuoteName(name));
  }
  if (!match.ok() && clause_ == Clause::kGroupBy && name.size() == 1) {
    match = ColumnSet::Match{outputs.WithName(name[0], env_.case_sensitive())[0], 1};
  }
  if (!match.ok()) return match.status();
  if (!match->column) return Found{};
  HEARTH_ASSIGN_OR_RETURN(Named value, ReadItem(outputs.IndexOf(match->column)));
  return Found{std::move(value), match->parts};
}

StatusOr<Named> Binder::ReadItem(size_t index) {
  if (within_ == Within::kNothing && clause_ != Clause::kGroupBy) {
    items_read_.push_back(index);
    return Named{block_.outputs[index].expr};
  }
  // What is computed before the items takes the item's expression instead.
  const Block::Item& item = block_.items[index];
  if (!item.reads.empty() || (within_ != Within::kNothing && !IsDeterministic(*item.value.expr))) {
    return SqlError(within_ == Within::kWindowOrGenerator ? kAliasInWindow : kAliasInAggregate,
                    "The alias `{}` cannot be used here. Compute it in a subquery.", item.value.name);
  }
  ++input_reads_;
  return Named{item.value.expr};
}

const Named* Binder::FindOrigin(ColumnId origin) const {
  for (const Scope* scope = block_.input.get(); scope; scope = sees_dropped_columns() ? scope->below.get() : nullptr) {
    if (const Named* column = scope->columns.WithOrigin(origin)) return column;
    if (const Named* column = scope->hidden.WithOrigin(origin)) return column;
  }
  return nullptr;
}

StatusOr<Binder::Found> Binder::FindInDataFrame(const ast::Expression& column) {
  const auto uses = env_.analysis.frames.find(*column.plan_id);
  if (uses == env_.analysis.frames.end()) {
    return SqlError(kForeignFrameColumn, "The column {} belongs to a DataFrame that this one is not built from.",
                    ast::QuoteName(column.name));
  }
  ColumnSet::Match best;
  bool is_lost_key = false;
  std::array<int, 2> candidates{};  // Of indirect and of direct uses.
  for (const ScopePtr& use : uses->second) {
    HEARTH_ASSIGN_OR_RETURN(const ColumnSet::Match match, use->columns.Find(column.name, env_.case_sensitive()));
    const Named* visible = match.column ? FindOrigin(match.column->origin) : nullptr;
    is_lost_key |= match.column && !visible && env_.analysis.outer_join_keys.contains(match.column->origin);
    if (!visible) continue;
    const bool direct = use.get() == join_sides_[0] || use.get() == join_sides_[1];
    ++candidates[direct];
    if (direct || !best.column) best = {visible, match.parts};
  }
  if (candidates[candidates[true] > 0] > 1) {
    return SqlError(kAmbiguousFrameColumn,
                    "The column {} could come from either side of a self-join. Give each side a name with "
                    "df.alias(\"a\"), and write col(\"a.name\").",
                    ast::QuoteName(column.name));
  }
  if (!best.column && is_lost_key) {
    return SqlError(kUnresolvedWithSuggestion,
                    "This side's {} is gone since the outer join. Select it earlier, or use the name alone.",
                    ast::QuoteName(column.name));
  }
  return best.column ? Found{ReadInput(*best.column), best.parts} : Found{};
}

StatusOr<NamedList> Binder::ExpandStar(const ast::Expression& star) {
  NamedList values;
  if (star.plan_id) {
    const auto uses = env_.analysis.frames.find(*star.plan_id);
    for (size_t i = 0; uses != env_.analysis.frames.end() && i < uses->second.size(); ++i) {
      const ColumnSet& columns = uses->second[i]->columns;
      if (!std::ranges::all_of(columns, [&](const Named& column) { return FindOrigin(column.origin); })) continue;
      if (!values.empty()) return SqlError(kAmbiguousFrameColumn, "`*` could come from either side of a self-join.");
      for (const Named& column : columns) values.push_back(ReadInput(*FindOrigin(column.origin)));
    }
    if (values.empty())
      return SqlError(kForeignFrameColumn, "`*` belongs to a DataFrame whose columns are not all here.");
  } else if (star.name.empty()) {
    values = block_.input->columns.list();
    ++input_reads_;
  } else {
    HEARTH_ASSIGN_OR_RETURN(values, ExpandQualifiedStar(star));
  }
  if (!star.args.empty()) {
    HEARTH_ASSIGN_OR_RETURN(values, DropExcepted(std::move(values), star.args, env_));
  }
  return values;
}

StatusOr<NamedList> Binder::ExpandQualifiedStar(const ast::Expression& star) {
  NamedList values;
  for (Binder* binder : {this, env_.outer}) {
    if (!binder) break;
    for (const ColumnSet* columns : {&binder->block_.input->hidden, &binder->block_.input->columns}) {
      for (const Named& column : *columns) {
        if (!column.IsQualifiedBy(star.name, env_.case_sensitive())) continue;
        values.push_back(binder->ReadInput(column));
        if (binder != this) values.back() = ReadOuter(column);
      }
    }
    if (!values.empty()) return values;
    HEARTH_ASSIGN_OR_RETURN(const Found found, binder->FindInInput(star.name));
    if (!found.value.expr) continue;
    ExprPtr value = found.value.expr;
    for (const std::string& field : Path(star.name).subspan(found.parts)) {
      HEARTH_ASSIGN_OR_RETURN(value, AccessField(value, field, env_));
    }
    if (value->type.Is(TypeId::kStruct)) return FieldsOf(value);
    return SqlError(kInvalidStar, "Only a struct can be expanded, and {} is {}.", ast::QuoteName(star.name),
                    value->type.ToSql());
  }
  return SqlError(kUnresolvedStar, "No table or struct is named {}.", ast::QuoteName(star.name));
}

bool Binder::IsRegex(const ast::Expression& column) const {
  if (column.kind != ast::ExpressionKind::kColumn) return column.kind == ast::ExpressionKind::kRegexColumn;
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c); };
  return clause_ == Clause::kSelect && env_.eval().Has(Switch::kRegexColumnNames) && column.position.line != 0 &&
         !std::ranges::all_of(column.name.back(), is_plain);
}

StatusOr<NamedList> Binder::ExpandRegex(const ast::Name& name) {
  const std::string& pattern = name.back();
  const ExprPtr whole = MakeString(absl::StrCat(env_.case_sensitive() ? "" : "(?i)", "^(?:", pattern, ")$"));
  NamedList values;
  for (const Named& column : block_.input->columns) {
    if (!column.IsQualifiedBy(Path(name).first(name.size() - 1), env_.case_sensitive())) continue;
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr matches, env_.Fold(env_.Call("rlike", {MakeString(column.name), whole})));
    if (matches->value.integer() != 0) values.push_back(ReadInput(column));
  }
  return values;
}

}  // namespace hearth::analysis
