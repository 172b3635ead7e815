#include "common/functions/row.h"

#include <algorithm>

#include "common/column/reshape.h"
#include "common/functions/tabulate.h"
#include "common/functions/text/date_pattern.h"
#include "common/functions/text/utf8.h"
#include "common/functions/text/values.h"
#include "common/memory/budget.h"

namespace hearth {
namespace {

constexpr ErrorClass kValueTooLarge{"COLLECTION_SIZE_LIMIT_EXCEEDED", "54000", ErrorKind::kRuntime};

// Gives a flat map flat entries, so that keys and values can be read at the entries' own positions.
ColumnPtr WithFlatEntries(const ColumnPtr& map) {
  if (map->flat().children[0]->is_flat()) return map;
  auto copy = std::make_shared<Column>(*Flatten(map));
  copy->children[0] = Flatten(copy->children[0]);
  return copy;
}

// A mistake in the query itself is reported in every mode.
bool IsFaultOfData(const Status& status) {
  const std::string name = DetailsOf(status).name;
  return name != kUnsupportedFeature.name && name != kInvalidPattern.name && name != kRetiredPattern.name;
}

StatusOr<ColumnPtr> RunRows(RowLoop loop, Row& row, const KernelInput& input, bool sees_nulls) {
  const Buffer nulls = sees_nulls || input.args.empty() ? Buffer() : CombinedNulls(input.args);
  const uint8_t* is_null = nulls.data();
  ColumnBuilder out(row.call().type);
  row.Load(input.args);
  while (out.size() < input.rows) {
    const size_t begin = out.size();
    if (is_null && is_null[begin]) {
      out.AppendNull();
      continue;
    }
    row.MoveTo(begin);
    const Status status =
        loop(row, is_null ? std::find(is_null + begin, is_null + input.rows, 1) - is_null : input.rows, out);
    if (status.ok()) continue;
    if (row.call().mode == EvalMode::kAnsi || !IsFaultOfData(status)) return status;
    out.AppendNull();
  }
  row.Unload();
  return out.Finish();
}

}  // namespace

bool Elements::HasNull() const {
  for (size_t i = begin; column.may_have_nulls() && i < end; ++i) {
    if (column.IsNull(i)) return true;
  }
  return false;
}

Elements ElementsAt(const Column& lists, size_t row) {
  const Offset* offsets = lists.flat().offsets.data<Offset>() + lists.FlatRow(row);
  return {*lists.flat().children[0], offsets[0], offsets[1]};
}

Row::Row(Expr call, EvalContext context)
    : call_(std::move(call)), context_(context), result_range_(call_.type.range()) {}

void Row::Load(std::span<const ColumnPtr> columns) {
  args_.clear();
  for (const ColumnPtr& column : columns) {
    const bool is_map = type(args_.size()).Is(TypeId::kMap);
    Argument& arg = args_.emplace_back(is_map ? WithFlatEntries(column) : column);
    const Column &whole = *arg.column, &flat = whole.flat();
    arg.mask = whole.is_constant() ? 0 : ~size_t{0};
    arg.nulls = (whole.is_constant() ? flat : whole).nulls.data();
    arg.offsets = flat.offsets.data<Offset>();
    if (whole.is_dictionary()) {
      arg.widened = WithWidth(whole.codes, sizeof(RowIndex));
      arg.codes = arg.widened->data.data<RowIndex>();
    }
    if (whole.storage == Storage::kList) {
      arg.values = flat.children[0].get();
    } else if (whole.storage != Storage::kInteger) {
      arg.values = flat.data.data();
    } else if (whole.range.FitsIn<int64_t>()) {
      arg.widened = WithWidth(whole.is_constant() ? whole.base : column, sizeof(int64_t));
      arg.values = arg.widened->data.data();
    }
  }
}

Elements Row::MapPart(size_t arg, size_t part) const {
  const Elements entries = List(arg);
  return {*entries.column.children[part], entries.begin, entries.end};
}

std::string Row::Describe(size_t arg) const {
  constexpr size_t kLongest = 200;
  const std::string text = ValueToSql(column(arg).ValueAt(index_), type(arg), zone());
  return MakeValidUtf8(text.size() > kLongest ? text.substr(0, kLongest) + "..." : text);
}

Kernel MakeRowKernel(RowLoop loop, const Expr& call, const EvalContext& context, bool sees_nulls) {
  Kernel kernel = [loop, sees_nulls, row = Row(call, context)](const KernelInput& input) mutable {
    return RunRows(loop, row, input, sees_nulls);
  };
  return sees_nulls ? kernel : Tabulate(std::move(kernel), call);
}

Kernel WithShortcut(Shortcut shortcut, Kernel otherwise, const Expr& call, const EvalContext& context) {
  return [shortcut, otherwise = std::move(otherwise), call, context](const KernelInput& input) -> StatusOr<ColumnPtr> {
    if (ColumnPtr result = shortcut(call, context, input.args)) return result;
    return otherwise(input);
  };
}

bool IsFlatAscii(const Column& column) {
  const Offset* offsets = column.offsets.data<Offset>();
  return column.is_flat() && IsAscii({column.data.data<char>() + offsets[0], offsets[column.size] - offsets[0]});
}

Status CheckTextSize(Int128 bytes) {
  if (bytes > kMaxTextBytes) {
    return SqlError(kValueTooLarge, "The result would be a string of more than {} bytes.", kMaxTextBytes);
  }
  // It is counted only once it is copied into a column, which would throw this too late.
  if (bytes > MemoryLimit()) throw std::bad_alloc();
  return OkStatus();
}

Status CheckElementCount(Int128 count) {
  if (count <= kMaxElements) return OkStatus();
  return SqlError(kValueTooLarge, "The result would be an array of more than {} elements.", kMaxElements);
}

}  // namespace hearth
