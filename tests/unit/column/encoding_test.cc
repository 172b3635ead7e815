#include <gtest/gtest.h>

#include <set>

#include "common/column/compare.h"
#include "common/encoding/batch_codec.h"
#include "common/encoding/column_encoder.h"
#include "tests/unit/random_columns.h"

namespace hearth {
namespace {

Selection RandomSelection(RandomColumns& random, size_t rows) {
  const size_t one_in = random.Below(2) ? 1 + random.Below(3) : 200;
  const Buffer mask = Buffer::Allocate(rows);
  for (size_t row = 0; row < rows; ++row) mask.data()[row] = random.Below(one_in) == 0;
  return Selection::FromMask(mask, rows);
}

TEST(EncodingTest, AnyRowsOfAnyColumnDecodeToWhatWasEncoded) {
  std::set<std::string_view> used;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    RandomColumns random(seed);
    const Type type = random.AnyType();
    const std::vector<Value> values = random.Values(type, 1 + random.Below(seed % 4 ? 300 : 4000));
    ColumnEncoder encoder(type, /*compressed=*/seed % 10 != 0);
    ByteWriter out;
    const EncodedPtr encoded = encoder.Encode(random.ColumnOf(type, values), out);
    encoder.Finish();
    used.insert(encoded->name());
    const Selection rows = RandomSelection(random, values.size());
    std::vector<Value> expected;
    for (const RowIndex row : rows.rows()) expected.push_back(values[row]);
    ASSERT_TRUE(RandomColumns::ValuesOf(*encoded->Decode({out.Finish()}, rows)) == expected)
        << "seed " << seed << ", " << encoded->name();
  }
  for (const char* name : {"plain", "constant", "bit-packed", "run-length", "delta", "dictionary", "decimal"}) {
    EXPECT_TRUE(used.contains(name)) << name;
  }
}

TEST(EncodingTest, DistinctTextIsCompressedByASymbolTableAndLongTextByLz4) {
  for (const auto& [repeats, encoding] : {std::pair(1, "symbol-table"), std::pair(40, "lz4")}) {
    RandomColumns random(repeats);
    std::vector<Value> values;
    for (size_t row = 0; row < 3000; ++row) {
      std::string text = std::to_string(row) + static_cast<char>(random.Below(256));
      for (int i = 0; i < repeats; ++i) text += row % 3 ? " was delivered to the door" : "\xff\xff 退货 refused";
      values.push_back(Value::Text(text));
    }
    const ColumnPtr column = ColumnFromValues(TypeId::kString, values);
    ColumnEncoder encoder(TypeId::kString, /*compressed=*/true);
    ByteWriter out;
    const EncodedPtr encoded = encoder.Encode(column, out);
    EXPECT_EQ(encoded->name(), encoding);
    EXPECT_LT(2 * out.Finish().size(), FlatBytes(*column));
    for (const Selection& rows : {Selection(values.size()), RandomSelection(random, values.size())}) {
      EXPECT_TRUE(RandomColumns::ValuesOf(*encoded->Decode({out.Finish()}, rows)) ==
                  RandomColumns::ValuesOf(*rows.Apply(column)));
    }
  }
}

TEST(ColumnTest, ConcatenatingAndSerializingKeepValuesAndHashes) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    RandomColumns random(seed);
    const Type type = random.AnyType();
    std::vector<Value> all;
    Columns parts;
    std::vector<uint64_t> hashes;
    for (size_t left = 1 + random.Below(4); left > 0; --left) {
      const std::vector<Value> values = random.Values(type, 1 + random.Below(200));
      all.insert(all.end(), values.begin(), values.end());
      parts.push_back(random.ColumnOf(type, values));
      for (const uint64_t hash : HashRows({&parts.back(), 1}, values.size())) hashes.push_back(hash);
    }
    const StatusOr<Batch> back = DeserializeBatch(SerializeBatch({{Concatenate(parts)}, all.size()}));
    ASSERT_TRUE(back.ok());
    ASSERT_TRUE(RandomColumns::ValuesOf(*back->columns[0]) == all) << "seed " << seed;
    ASSERT_TRUE(std::ranges::equal(HashRows(back->columns, all.size()), hashes)) << "seed " << seed;
  }
}

TEST(BatchCodecTest, RefusesDamagedBytes) {
  std::string bytes = SerializeBatch({{MakeConstant(TypeId::kString, Value::Text("abc"), 5)}, 5});
  EXPECT_EQ(DetailsOf(DeserializeBatch(bytes.substr(0, 3)).status()).name, "CORRUPT_BATCH");
  bytes.back() ^= 1;
  EXPECT_EQ(DetailsOf(DeserializeBatch(bytes).status()).name, "CORRUPT_BATCH");
}

}  // namespace
}  // namespace hearth
