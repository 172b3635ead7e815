#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "tests/unit/random_columns.h"
#include "worker/exec/keys/group_table.h"
#include "worker/exec/keys/join_table.h"
#include "worker/exec/keys/key_filter.h"
#include "worker/exec/order.h"

namespace hearth {
namespace {

using Row = std::vector<Value>;

// Rows of one to three random columns, of which any stretch can be had as columns.
class RandomRows {
 public:
  RandomRows(uint64_t seed, size_t count) : random_(seed), rows_(count) {
    for (size_t left = seed % 2 ? 1 : 1 + random_.Below(3); left > 0; --left) {
      types_.push_back(random_.AnyType());
      const std::vector<Value> values = random_.Values(types_.back(), count);
      for (size_t i = 0; i < count; ++i) rows_[i].push_back(values[i]);
    }
  }

  const Row& operator[](size_t row) const { return rows_[row]; }
  size_t width() const { return types_.size(); }

  Columns Stretch(size_t begin, size_t count) {
    Columns columns;
    for (size_t i = 0; i < width(); ++i) {
      Row values;
      for (size_t row = begin; row < begin + count; ++row) values.push_back(rows_[row][i]);
      columns.push_back(random_.ColumnOf(types_[i], values));
    }
    return columns;
  }

 private:
  RandomColumns random_;
  std::vector<Type> types_;
  std::vector<Row> rows_;
};

constexpr uint64_t kSeeds = 200;
constexpr size_t kRows = 150;

TEST(GroupTableTest, NumbersKeysAsAMapWould) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    RandomRows rows(seed, 4 * kRows);
    GroupTable table(rows.width());
    std::map<Row, RowIndex> known;
    Array<RowIndex> new_rows;
    for (size_t begin = 0; begin < 3 * kRows; begin += kRows) {
      const size_t before = known.size();
      const Array<RowIndex> ids = table.Insert(rows.Stretch(begin, kRows), new_rows);
      for (size_t i = 0; i < kRows; ++i)
        ASSERT_EQ(ids[i], known.emplace(rows[begin + i], known.size()).first->second) << seed;
      ASSERT_EQ(new_rows.size(), known.size() - before) << seed;
    }
    const Array<RowIndex> found = table.Find(rows.Stretch(2 * kRows, 2 * kRows));
    for (size_t i = 0; i < 2 * kRows; ++i) {
      const auto expected = known.find(rows[2 * kRows + i]);
      ASSERT_EQ(found[i], expected == known.end() ? kNotFound : expected->second) << seed;
    }
  }
}

TEST(JoinTableTest, FindsTheRowsOfEachKeyAndItsFilterLosesNone) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    RandomRows rows(seed, 2 * kRows);
    const bool nulls_equal = seed % 3 == 0;
    std::map<Row, std::vector<RowIndex>> expected;
    for (size_t i = 0; i < kRows; ++i) {
      if (nulls_equal || std::ranges::none_of(rows[i], &Value::is_null)) expected[rows[i]].push_back(i);
    }
    const Columns build = rows.Stretch(0, kRows), probe = rows.Stretch(0, 2 * kRows);
    const JoinTable table(build, kRows, std::vector<bool>(rows.width(), nulls_equal));
    KeyMemo memo;
    const Array<RowIndex> keys = table.Find(probe, 2 * kRows, memo);
    const auto filter = nulls_equal ? nullptr : KeyFilter::Make(build[0]);
    const Buffer passed = (filter ? filter->Test(probe[0]) : Selection(2 * kRows)).mask();
    for (size_t i = 0; i < 2 * kRows; ++i) {
      std::vector<RowIndex> matches;
      if (keys[i] != kNotFound) {
        for (size_t at = table.First(keys[i]); at < table.First(keys[i] + 1); ++at) matches.push_back(table.RowAt(at));
      }
      ASSERT_EQ(matches, expected[rows[i]]) << seed;
      ASSERT_TRUE(matches.empty() || passed.data()[i]) << seed;
    }
  }
}

TEST(OrderTest, SortsAsAStableSortOfValuesWould) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    RandomRows rows(seed, kRows);
    std::vector<SortKey> keys;
    for (size_t i = 0; i < rows.width(); ++i)
      keys.push_back({nullptr, (seed >> (i + 1)) % 2 == 0, (seed >> (i + 2)) % 2 == 0});
    std::vector<RowIndex> expected(kRows);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, [&](RowIndex a, RowIndex b) {
      for (size_t i = 0; i < keys.size(); ++i) {
        const Value &x = rows[a][i], &y = rows[b][i];
        if (x == y) continue;
        return x.is_null() || y.is_null() ? x.is_null() == keys[i].nulls_first : (x < y) != keys[i].descending;
      }
      return false;
    });
    expected.resize(seed % 5 ? kRows : 20);
    ASSERT_TRUE(std::ranges::equal(SortedRows(keys, rows.Stretch(0, kRows), kRows, expected.size()), expected)) << seed;
  }
}

}  // namespace
}  // namespace hearth
