#include <algorithm>
#include <cstring>

#include "common/column/compare.h"
#include "common/column/hash.h"
#include "common/functions/aggregate/gathering.h"
#include "common/functions/aggregate/states.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

// Seven bits to a byte, the lowest first.
void PackNumber(UInt128 number, CountedString& out) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

UInt128 UnpackNumber(std::string_view& bytes) {
  UInt128 number = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    number |= UInt128{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
}

// One value, or none yet.
class Kept {
 public:
  bool empty() const { return bytes_.empty(); }
  void Set(const Row& row, size_t arg) {
    bytes_.clear();
    PackValue(row.column(arg), row.index(), bytes_);
  }
  void AppendTo(const Type& type, ColumnBuilder& out) const {
    std::string_view bytes = bytes_;
    empty() ? out.AppendNull() : UnpackValue(bytes, type, out);
  }

 private:
  CountedString bytes_;
};

std::string_view OrderedKeyOf(const Row& row, size_t arg) {
  std::string& key = row.scratch();
  AppendOrderedKey(row.column(arg), row.index(), key);
  return key;
}

struct Last {
  Kept value;

  void Add(const Row& row) {
    if (!row.call().ignore_nulls || !row.IsNull(0)) value.Set(row, 0);
  }
  void Merge(Last& other, const Expr&) {
    if (!other.value.empty()) value = std::move(other.value);
  }
  void Finish(const Expr& call, ColumnBuilder& out) const { value.AppendTo(call.type, out); }
};

// MAX_BY and MIN_BY. The later row wins a tie, as in Spark.
template <bool kMax, typename Key>
struct ExtremeBy {
  Kept value;
  Key key{};

  static auto KeyOf(const Row& row) {
    const Storage storage = row.column(1).storage;
    if constexpr (std::is_integral_v<Key>) {
      return storage == Storage::kReal ? OrderedBits(row.Real(1)) : row.Int(1);
    } else {
      return storage == Storage::kText ? row.Text(1) : OrderedKeyOf(row, 1);
    }
  }
  bool IsBeatenBy(const auto& other) const { return value.empty() || (kMax ? other >= key : other <= key); }
  void Add(const Row& row) {
    const auto candidate = KeyOf(row);
    if (!IsBeatenBy(candidate) || row.IsNull(1)) return;
    key = candidate;
    value.Set(row, 0);
  }
  void Merge(ExtremeBy& other, const Expr&) {
    if (!other.value.empty() && IsBeatenBy(other.key)) *this = std::move(other);
  }
  void Finish(const Expr& call, ColumnBuilder& out) const { value.AppendTo(call.type, out); }
};

template <bool kMax>
StatusOr<std::unique_ptr<Accumulator>> AccumulateExtremeBy(const Expr& call, const EvalContext& context) {
  const Type& key = call.args[1]->type;
  const bool is_word = key.IsReal() || (key.storage() == Storage::kInteger && key.range().FitsIn<int64_t>());
  return (is_word ? Accumulate<ExtremeBy<kMax, int64_t>> : Accumulate<ExtremeBy<kMax, CountedString>>)(call, context);
}

template <typename Operation>
struct Bits {
  std::optional<int64_t> bits;

  void Include(int64_t value) { bits = bits ? Operation()(*bits, value) : value; }
  void Add(const Row& row) {
    if (!row.IsNull(0)) Include(row.Int(0));
  }
  void Merge(Bits& other, const Expr&) {
    if (other.bits) Include(*other.bits);
  }
  void Finish(const Expr&, ColumnBuilder& out) const { AppendResult(bits, out); }
};

StatusOr<ExprPtr> BindLast(Call& call) { return call.MakeSkippingNulls(1); }
StatusOr<ExprPtr> BindCollect(Call& call) { return call.MakeAggregate(Type::Array(call.type(0), false), false); }

StatusOr<ExprPtr> BindListagg(Call& call) {
  if (call.count() == 1) return call.MakeAggregate(call.type(0));
  HEARTH_ASSIGN_OR_RETURN(const Value separator, call.Constant(1));
  if (separator.is_null() || call.Is(1, call.type(0).id())) return call.MakeAggregate(call.type(0));
  return SqlError(kDifferentTypes, "The separator of `listagg` must be {}, like the values.", call.type(0).ToSql());
}

// The options are whether a tie goes to the first value in order, and whether that order descends.
StatusOr<ExprPtr> BindMode(Call& call) {
  for (size_t i = 1; i < call.count(); ++i) {
    HEARTH_ASSIGN_OR_RETURN(const Value option, call.Constant(i));
    if (option.is_null() || !call.Is(i, TypeId::kBoolean)) return call.Mismatch(i, "TRUE or FALSE");
  }
  return call.MakeAggregate(call.type(0));
}

constexpr Builtin kFunctions[] = {
    {"last last_value",
     Takes(kAny, kBoolean).Optional(1).Aggregate(Accumulate<Last>).BoundBy(BindLast),
     {"The last value, skipping NULLs if the second argument is true.", "last(x)", "6"}},
    {"max_by",
     Takes(kAny, kOrderable).Aggregate(AccumulateExtremeBy<true>),
     {"The first value of the row where the second is largest.", "max_by(y, x)", "30"}},
    {"min_by",
     Takes(kAny, kOrderable).Aggregate(AccumulateExtremeBy<false>),
     {"The first value of the row where the second is smallest.", "min_by(y, x)", "10"}},
    {"collect_list array_agg",
     Takes(kAny).Aggregate(GatherAll).BoundBy(BindCollect),
     {"An array of the values.", "collect_list(x)", "[1, 2, 6]"}},
    {"collect_set",
     Takes(kOrderable).Aggregate(GatherDistinct).BoundBy(BindCollect),
     {"An array of the distinct values.", "collect_set(x % 2)", "[0, 1]"}},
    {"listagg string_agg",
     Takes(kText, kText).Optional(1).Aggregate(GatherAll).BoundBy(BindListagg),
     {"The values joined, with an optional separator.", "listagg(x, '-')", "1-2-6"}},
    {"mode",
     Takes(kAny, kAny, kAny).Optional(2).Aggregate(GatherDistinct).BoundBy(BindMode),
     {"The commonest value. With a second argument of true, the lowest at a tie.", "mode(x % 2, true)", "0"}},
    {"bit_and",
     Takes(kIntegral).Aggregate(Accumulate<Bits<std::bit_and<>>>),
     {"The bits set in every value.", "bit_and(y)", "0"}},
    {"bit_or",
     Takes(kIntegral).Aggregate(Accumulate<Bits<std::bit_or<>>>),
     {"The bits set in any value.", "bit_or(x)", "7"}},
    {"bit_xor",
     Takes(kIntegral).Aggregate(Accumulate<Bits<std::bit_xor<>>>),
     {"The bits set in an odd number of values.", "bit_xor(x)", "5"}},
};

}  // namespace

void PackValue(const Column& column, size_t row, CountedString& out) {
  out += static_cast<char>(column.IsNull(row));
  if (column.IsNull(row)) return;
  switch (column.storage) {
    case Storage::kInteger:
      // The sign goes in the lowest bit, so that small numbers of either sign are short.
      return PackNumber(static_cast<UInt128>(column.IntegerAt(row)) << 1 ^ (column.IntegerAt(row) >> 127), out);
    case Storage::kReal:
      return PackNumber(std::bit_cast<uint64_t>(column.RealAt(row)), out);
    case Storage::kText:
      PackNumber(column.TextAt(row).size(), out);
      out += column.TextAt(row);
      return;
    case Storage::kList: {
      const Elements elements = ElementsAt(column, row);
      PackNumber(elements.size(), out);
      for (size_t i = elements.begin; i < elements.end; ++i) PackValue(elements.column, i, out);
      return;
    }
    case Storage::kStruct:
      for (const ColumnPtr& field : column.flat().children) PackValue(*field, column.FlatRow(row), out);
  }
}

void UnpackValue(std::string_view& bytes, const Type& type, ColumnBuilder& out) {
  if (UnpackNumber(bytes) != 0) return out.AppendNull();
  const UInt128 number = type.Is(TypeId::kStruct) ? 0 : UnpackNumber(bytes);
  switch (type.storage()) {
    case Storage::kInteger:
      return out.AppendInteger(static_cast<Int128>(number >> 1 ^ -(number & 1)));
    case Storage::kReal:
      return out.AppendReal(std::bit_cast<double>(static_cast<uint64_t>(number)));
    case Storage::kText:
      out.AppendText(bytes.substr(0, number));
      return bytes.remove_prefix(number);
    case Storage::kList:
      for (size_t i = 0; i < number; ++i) UnpackValue(bytes, type.element(), out.child(0));
      return out.CloseNested();
    case Storage::kStruct:
      for (size_t i = 0; i < type.fields().size(); ++i) UnpackValue(bytes, type.fields()[i].type, out.child(i));
      return out.CloseNested();
  }
}

Family CollectingAggregates() { return {"Aggregates that keep values", kFunctions}; }

}  // namespace hearth
