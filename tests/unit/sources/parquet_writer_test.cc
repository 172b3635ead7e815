#include "arrow/io/memory.h"
#include "common/column/builder.h"
#include "common/memory/budget.h"
#include "common/memory/query_scope.h"
#include "common/sources/files/file_format.h"
#include "gtest/gtest.h"

namespace hearth {
namespace {

// Small enough that only Arrow's own allocations could be refused.
Batch DistinctNumbers(int batch) {
  constexpr int kRows = 500;
  ColumnBuilder numbers(TypeId::kLong);
  for (int i = 0; i < kRows; ++i) numbers.AppendInteger(batch * kRows + i);
  return {{numbers.Finish()}, kRows};
}

// Arrow makes and grows its dictionary in some of these batches, and would crash if it were refused the memory.
TEST(ParquetWriterTest, OutlivesACancellationBeforeAnyBatch) {
  constexpr int kBatches = 12;
  const int64_t memory_before = MemoryInUse();
  for (int cancelled_at = 0; cancelled_at < kBatches; ++cancelled_at) {
    Cancellation cancellation;
    const QueryScope scope({.cancellation = &cancellation});
    const auto writer = ParquetFormat().OpenWriter(std::make_shared<arrow::io::MockOutputStream>(),
                                                   {.schema = {{"n", TypeId::kLong}}}, {});
    ASSERT_TRUE(writer.ok());
    for (int batch = 0; batch < kBatches; ++batch) {
      if (batch == cancelled_at) cancellation.Cancel();
      EXPECT_EQ((*writer)->Write(DistinctNumbers(batch)), OkStatus());
    }
  }
  EXPECT_EQ(MemoryInUse(), memory_before);
}

}  // namespace
}  // namespace hearth
