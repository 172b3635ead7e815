#pragma once

#include "arrow/type_fwd.h"
#include "common/arrow/ipc.h"

namespace hearth {

// Between Arrow's arrays and our columns. These may throw std::bad_alloc.

// Each type as Spark Connect sends it.
std::shared_ptr<arrow::Schema> ToArrowSchema(const Schema& schema, const IpcOptions& options);
// `schema` is a result of ToArrowSchema.
StatusOr<std::shared_ptr<arrow::RecordBatch>> ToArrowBatch(const std::shared_ptr<arrow::Schema>& schema,
                                                           const Batch& batch);

StatusOr<Schema> FromArrowSchema(const arrow::Schema& schema);
// A copy, with the types that FromArrowSchema gives. The batch must be valid.
StatusOr<Batch> FromArrowBatch(const arrow::RecordBatch& batch);

}  // namespace hearth
