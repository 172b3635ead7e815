#pragma once

#include <algorithm>

#include "common/column/column.h"
#include "common/expr/expr.h"

namespace hearth {

// Where a row stands in its window partition, counting from 0. Its peers are the rows that tie with it.
struct RankedRow {
  RowIndex row = 0;
  RowIndex peers_begin = 0;
  RowIndex peers_end = 0;
  RowIndex dense_rank = 0;  // From 1.
  RowIndex partition_rows = 0;
};

inline bool IsRanking(const Expr& call) {
  constexpr std::string_view kNames[] = {"row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile"};
  return std::ranges::contains(kNames, call.name);
}

// A ranking function's values. `place_of` is called once for each row, in order.
template <typename PlaceOf>
ColumnPtr RanksOf(const Expr& call, size_t rows, const PlaceOf& place_of) {
  const auto integers = [&](const auto& function) {
    Array<int32_t> values(rows);
    for (size_t row = 0; row < rows; ++row) values[row] = function(place_of(row));
    return MakeNarrowIntegers(rows, sizeof(int32_t), values.Release());
  };
  const auto reals = [&](const auto& function) {
    Array<double> values(rows);
    for (size_t row = 0; row < rows; ++row) values[row] = function(place_of(row));
    return MakeReals(rows, values.Release());
  };
  if (call.name == "row_number") return integers([](RankedRow at) { return at.row + 1; });
  if (call.name == "rank") return integers([](RankedRow at) { return at.peers_begin + 1; });
  if (call.name == "dense_rank") return integers([](RankedRow at) { return at.dense_rank; });
  if (call.name == "percent_rank")
    return reals([](RankedRow at) { return at.peers_begin / std::max(at.partition_rows - 1.0, 1.0); });
  if (call.name == "cume_dist")
    return reals([](RankedRow at) { return static_cast<double>(at.peers_end) / at.partition_rows; });
  return integers([tiles = static_cast<RowIndex>(call.args[0]->value.int64())](RankedRow at) {
    // The first tiles take one row more than the others.
    const RowIndex small = at.partition_rows / tiles, larger_tiles = at.partition_rows % tiles;
    return 1 + (at.row < larger_tiles * (small + 1) ? at.row / (small + 1) : (at.row - larger_tiles) / small);
  });
}

}  // namespace hearth
