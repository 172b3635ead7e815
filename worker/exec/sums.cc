// The accumulators of COUNT and SUM.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/simd/widest.h"
#include "worker/exec/accumulators.h"

namespace hearth {
namespace {

class Count : public Accumulator {
 public:
  void Resize(size_t groups) override { counts_.Resize(groups, 0); }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    int64_t* counts = counts_.data();
    if (const Buffer nulls = CombinedNulls(args)) {
      const uint8_t* is_null = nulls.data();
      for (size_t i = 0; i < groups.size(); ++i) counts[groups[i]] += 1 - is_null[i];
    } else if (counts_.size() == 1) {
      counts[0] += groups.size();
    } else if (counts_.size() <= kFewGroups) {
      Simd().sum_few_groups(nullptr, 0, {}, groups.data(), groups.size(), counts_.size(), counts);
    } else {
#pragma GCC unroll 4
      for (const RowIndex group : groups) ++counts[group];
    }
    return OkStatus();
  }

  Status Merge(Accumulator& other, Rows from, Rows to) override {
    for (size_t i = 0; i < from.size(); ++i) counts_[to[i]] += static_cast<Count&>(other).counts_[from[i]];
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    return MakeNarrowIntegers(count, sizeof(int64_t), Buffer::CopyOf(counts_.data() + begin, count * sizeof(int64_t)));
  }

 private:
  Array<int64_t> counts_;
};

// Where most values are NULL, as under CASE WHEN, picking out the others costs less than adding zeros.
void DropNullsIfMany(ColumnPtr& values, Rows& groups, Array<RowIndex>& storage) {
  if (!values->nulls) return;
  const Selection nulls = Selection::FromMask(values->nulls, values->size);
  if (2 * nulls.count() < nulls.total()) return;
  const Selection present = nulls.Complement();
  auto bare = std::make_shared<Column>(*values);
  bare->nulls = {};
  values = present.Apply(bare);
  storage.Resize(present.count());
  if (present.count() > 0)
    Simd().compress(groups.data(), sizeof(RowIndex), present.mask().data(), groups.size(), storage.data());
  groups = storage;
}

// Which groups have had no value yet, so that their sum is NULL.
class EmptyGroups {
 public:
  void Resize(size_t groups) { empty_.Resize(groups, 1); }

  void Update(const Column& values, Rows groups) {
    const void* next = std::memchr(empty_.data() + settled_, 1, empty_.size() - settled_);
    settled_ = next ? static_cast<const uint8_t*>(next) - empty_.data() : empty_.size();
    if (!next) return;
    uint8_t* empty = empty_.data();
    if (const uint8_t* nulls = values.nulls.data()) {
      // A NULL writes into the padding, so that no row waits to read what the one before wrote.
      const RowIndex nowhere = empty_.size();
      for (size_t i = 0; i < groups.size(); ++i) empty[groups[i] + (-RowIndex{nulls[i]} & (nowhere - groups[i]))] = 0;
    } else {
      // Settled groups all write to the last of them, which is in the cache.
      const RowIndex settled = std::max<size_t>(settled_, 1) - 1;
#pragma GCC unroll 4
      for (const RowIndex group : groups) empty[std::max(group, settled)] = 0;
    }
  }

  void Merge(const EmptyGroups& other, Rows from, Rows to) {
    for (size_t i = 0; i < from.size(); ++i) empty_[to[i]] &= other.empty_[from[i]];
  }

  Buffer Nulls(size_t begin, size_t count) const { return Buffer::CopyOf(empty_.data() + begin, count); }

 private:
  Array<uint8_t> empty_;
  size_t settled_ = 0;  // No group before this one is empty.
};

// Adding to a double in memory has to wait long for the last addition to it. So where rows have few groups, as
// neighbouring rows often do, they take turns among several partial sums for each.
constexpr size_t kTurns = 8, kMostGroupsInTurns = 128;

// `groups` are at least `first`, and below `first + count`. Does nothing and returns false if a partial sum overflows,
// as the rows in their order may not.
bool AddInTurns(const double* values, Rows groups, RowIndex first, size_t count, double* sums) {
  double partial[kMostGroupsInTurns][kTurns];
  for (auto& turns : std::span(partial, count)) std::ranges::fill(turns, -0.0);
  const size_t whole = groups.size() / kTurns * kTurns;
  if (count == 1) {
    std::array<double, kTurns> turns = std::to_array(partial[0]);
    for (size_t i = 0; i < whole; i += kTurns) {
#pragma GCC unroll 8
      for (size_t turn = 0; turn < kTurns; ++turn) turns[turn] += values[i + turn];
    }
    std::ranges::copy(turns, partial[0]);
  } else {
    for (size_t i = 0; i < whole; i += kTurns) {
#pragma GCC unroll 8
      for (size_t turn = 0; turn < kTurns; ++turn) partial[groups[i + turn] - first][turn] += values[i + turn];
    }
  }
  for (auto& turns : std::span(partial, count)) {
    turns[0] = std::reduce(turns, turns + kTurns, -0.0);
    if (!std::isfinite(turns[0])) return false;
  }
  for (size_t group = 0; group < count; ++group) sums[first + group] += partial[group][0];
  for (size_t i = whole; i < groups.size(); ++i) sums[groups[i]] += values[i];
  return true;
}

// A sum starts as -0.0, and NULL adds -0.0, which changes nothing. No value does, so only an empty group stays so.
class RealSum : public Accumulator {
 public:
  void Resize(size_t groups) override { sums_.Resize(groups, -0.0); }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    // A small input, or one of small groups, is added in order as Spark adds it, to give the same last digit.
    constexpr size_t kRowsInOrder = 1 << 15, kWorthTurns = 1024;
    const bool in_order = (rows_seen_ += groups.size()) <= std::max(kRowsInOrder, kWorthTurns * sums_.size());
    ColumnPtr column = Flatten(args[0]);
    Array<RowIndex> kept;
    DropNullsIfMany(column, groups, kept);
    const Array<double> addends = AddendsOf(*column);
    const double* values = addends.data();
    double* sums = sums_.data();
    if (!in_order && groups.size() >= kWorthTurns) {
      const Range met = sums_.size() == 1 ? Range{} : Simd().min_max(groups.data(), sizeof(RowIndex), groups.size());
      if (met.Span() < kMostGroupsInTurns && AddInTurns(values, groups, met.min, met.Span() + 1, sums))
        return OkStatus();
    }
#pragma GCC unroll 4
    for (const RowIndex group : groups) sums[group] += *values++;
    return OkStatus();
  }

  Status Merge(Accumulator& other, Rows from, Rows to) override {
    for (size_t i = 0; i < from.size(); ++i) sums_[to[i]] += static_cast<RealSum&>(other).sums_[from[i]];
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    Buffer nulls = Buffer::Allocate(count);
    Simd().in_range(sums_.data() + begin, sizeof(double), count, {kNothing, kNothing}, /*negate=*/false, nulls.data());
    if (std::memchr(nulls.data(), 1, count) == nullptr) nulls = {};
    return MakeReals(count, Buffer::CopyOf(sums_.data() + begin, count * sizeof(double)), std::move(nulls));
  }

 private:
  static constexpr auto kNothing = std::bit_cast<int64_t>(-0.0);

  static Array<double> AddendsOf(const Column& flat) {
    Array<double> addends(flat.size);
    FillWith(addends.data(), flat.size, [values = flat.data.data<double>()](size_t i) { return values[i] + 0.0; });
    if (!flat.nulls) return addends;
    Array<double> masked(flat.size);
    Simd().fill_masked(addends.data(), sizeof(double), flat.nulls.data(), flat.size, kNothing, masked.data());
    return masked;
  }

  Array<double> sums_;
  size_t rows_seen_ = 0;
};

// Adds in 64 bits, unchecked, for as long as the values' ranges prove that safe, and carries into 128 bits after.
class ExactSum : public Accumulator {
 public:
  explicit ExactSum(Expr call) : call_(std::move(call)) {}

  void Resize(size_t groups) override {
    narrow_.Resize(groups, 0);
    if (!wide_.empty()) wide_.Resize(groups, {});
    empty_.Resize(groups);
  }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    ColumnPtr column = Flatten(args[0]);
    Array<RowIndex> kept;
    DropNullsIfMany(column, groups, kept);
    if (groups.empty()) return OkStatus();
    empty_.Update(*column, groups);
    if (column->nulls) column = ZeroUnderNulls(*column);
    const Int128 largest = column->range.FitsIn<int64_t>() ? std::max(-column->range.min, column->range.max) : kLimit;
    // Carrying visits every group, so it must not be needed much more often than once for as many rows.
    if (largest * std::max(groups.size(), narrow_.size()) >= kLimit) {
      wide_.Resize(narrow_.size(), {});
      for (size_t i = 0; i < groups.size(); ++i) wide_[groups[i]].Add(column->IntegerAt(i));
      return OkStatus();
    }
    MakeRoom(largest * groups.size());
    AddNarrow(*WithWidth(column, std::min<int>(column->width, sizeof(int64_t))), groups);
    return OkStatus();
  }

  Status Merge(Accumulator& other, Rows from, Rows to) override {
    auto& source = static_cast<ExactSum&>(other);
    MakeRoom(source.bound_);
    for (size_t i = 0; i < from.size(); ++i) narrow_[to[i]] += std::exchange(source.narrow_[from[i]], 0);
    if (!source.wide_.empty()) {
      wide_.Resize(narrow_.size(), {});
      for (size_t i = 0; i < from.size(); ++i) {
        const WideSum part = std::exchange(source.wide_[from[i]], {});
        wide_[to[i]].Add(part.low);
        wide_[to[i]].wraps += part.wraps;
      }
    }
    empty_.Merge(source.empty_, from, to);
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    const Buffer nulls = empty_.Nulls(begin, count);
    if (wide_.empty()) {
      ColumnPtr sums = MakeNarrowIntegers(count, sizeof(int64_t),
                                          Buffer::CopyOf(narrow_.data() + begin, count * sizeof(int64_t)), nulls);
      if (call_.type.range().Contains(sums->range)) return sums;
    }
    Array<Int128> sums(count);
    for (size_t i = 0; i < count; ++i) {
      WideSum total = wide_.empty() ? WideSum{} : wide_[begin + i];
      total.Add(narrow_[begin + i]);
      sums[i] = total.Saturated();
    }
    return FinishExactSums(call_, std::move(sums), nulls);
  }

 private:
  static constexpr Int128 kLimit = INT64_MAX;

  void MakeRoom(Int128 growth) {
    if (bound_ + growth > kLimit) {
      wide_.Resize(narrow_.size(), {});
      for (size_t i = 0; i < narrow_.size(); ++i) wide_[i].Add(std::exchange(narrow_[i], 0));
      bound_ = 0;
    }
    bound_ += growth;
  }

  void AddNarrow(const Column& column, Rows groups) {
    int64_t* sums = narrow_.data();
    if (narrow_.size() == 1) {
      sums[0] += Simd().sum(column.data.data(), column.width, groups.size());
    } else if (narrow_.size() <= kFewGroups) {
      Simd().sum_few_groups(column.data.data(), column.width, column.range, groups.data(), groups.size(),
                            narrow_.size(), sums);
    } else {
      VisitWidth(column.width, [&]<typename T>(T) {
        const T* values = column.data.data<T>();
#pragma GCC unroll 4
        for (const RowIndex group : groups) sums[group] += *values++;
      });
    }
  }

  Expr call_;
  Array<int64_t> narrow_;
  Int128 bound_ = 0;  // No entry of narrow_ is farther from zero.
  Array<WideSum> wide_;
  EmptyGroups empty_;
};

}  // namespace

StatusOr<ColumnPtr> FinishExactSums(const Expr& call, Array<Int128> sums, Buffer nulls) {
  const Range allowed = call.type.range();
  const bool is_interval = !call.type.IsNumeric();
  for (size_t i = 0; i < sums.size(); ++i) {
    if (allowed.Contains({sums[i], sums[i]})) continue;
    if (call.mode == EvalMode::kAnsi || (is_interval && call.mode == EvalMode::kLegacy)) {
      return SqlError(kArithmeticOverflow, "The sum overflows {}. Use `try_sum` to get NULL instead.",
                      call.type.ToSql());
    }
    const bool wraps = call.mode == EvalMode::kLegacy && call.type.IsIntegral();
    sums[i] = static_cast<int64_t>(sums[i]);
    nulls.data()[i] |= !wraps;
  }
  const size_t count = sums.size();
  return MakeNarrowIntegers(count, sizeof(Int128), sums.Release(), std::move(nulls));
}

std::unique_ptr<Accumulator> MakeCount() { return std::make_unique<Count>(); }

std::unique_ptr<Accumulator> MakeSum(const Expr& call) {
  if (call.type.IsReal()) return std::make_unique<RealSum>();
  return std::make_unique<ExactSum>(call);
}

}  // namespace hearth
