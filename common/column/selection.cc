#include "common/column/selection.h"

#include <numeric>

#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {

Selection Selection::FromMask(Buffer mask, size_t total) {
  Selection selection(total);
  selection.count_ = Simd().count_mask(mask.data(), total);
  selection.mask_ = std::move(mask);
  return selection;
}

Selection Selection::Where(const Column& condition) {
  const size_t total = condition.size;
  if (condition.is_constant()) {
    Selection selection(total);
    if (condition.may_have_nulls() || condition.range.min == 0) selection.count_ = 0;
    return selection;
  }
  Buffer mask = condition.data;
  if (condition.width != 1) {
    mask = Buffer::Allocate(total);
    Simd().convert(condition.data.data(), condition.width, total, mask.data(), 1);
  }
  if (!condition.nulls) return FromMask(std::move(mask), total);
  Buffer known = Buffer::Allocate(total);
  Simd().combine_masks(MaskOp::kAndNot, mask.data(), condition.nulls.data(), total, known.data());
  return FromMask(std::move(known), total);
}

Rows Selection::rows() const {
  if (!rows_) {
    rows_ = Buffer::Allocate(count_ * sizeof(RowIndex));
    if (all() || count_ == 0) {
      std::iota(rows_.data<RowIndex>(), rows_.data<RowIndex>() + count_, 0);
    } else {
      Simd().mask_to_rows(mask_.data(), total_, count_, rows_.data<RowIndex>());
    }
  }
  return {rows_.data<RowIndex>(), count_};
}

const Buffer& Selection::mask() const {
  if (!mask_) {
    Buffer mask = Buffer::Filled(total_, all());
    if (!all()) {
      uint8_t* bytes = mask.data();
      for (const RowIndex row : rows()) bytes[row] = 1;
    }
    mask_ = std::move(mask);
  }
  return mask_;
}

void Selection::Intersect(const Selection& other) {
  if (other.all()) return;
  if (all() || other.count_ == 0) {
    *this = other;
    return;
  }
  Buffer both = Buffer::Allocate(total_);
  Simd().combine_masks(MaskOp::kAnd, mask().data(), other.mask().data(), total_, both.data());
  *this = FromMask(std::move(both), total_);
}

void Selection::Refine(const Selection& kept) {
  if (kept.all()) return;
  if (all()) {
    *this = kept;
    return;
  }
  rows();
  rows_ = kept.ApplyToBuffer(rows_, sizeof(RowIndex));
  mask_ = {};
  count_ = kept.count_;
}

Selection Selection::Complement() const {
  Selection rest(total_);
  rest.count_ = total_ - count_;
  if (all() || count_ == 0) return rest;
  rest.mask_ = Buffer::Allocate(total_);
  Simd().in_range(mask().data(), 1, total_, {0, 0}, false, rest.mask_.data());
  return rest;
}

Buffer Selection::ApplyToBuffer(const Buffer& values, int width) const {
  if (!values) return {};
  Buffer result = Buffer::Allocate(count_ * width);
  if (mask_ && dense()) {
    Simd().compress(values.data(), width, mask_.data(), total_, result.data());
  } else {
    Simd().gather(values.data(), width, rows().data(), count_, result.data());
  }
  return result;
}

ColumnPtr Selection::Apply(const ColumnPtr& column) const {
  if (all()) return column;
  const bool is_number = column->storage == Storage::kInteger || column->storage == Storage::kReal;
  if (column->is_constant()) return RepeatRow(column, 0, count_);
  if (column->is_flat() && !is_number) return Take(column, rows());
  auto result = std::make_shared<Column>(*column);
  result->size = count_;
  result->nulls = ApplyToBuffer(column->nulls, 1);
  if (is_number) {
    result->data = ApplyToBuffer(column->data, column->width);
  } else {
    result->codes = Apply(column->codes);
  }
  return result;
}

Batch Selection::Apply(const Batch& batch) const {
  Batch result{.rows = count_};
  result.columns.reserve(batch.columns.size());
  for (const ColumnPtr& column : batch.columns) result.columns.push_back(Apply(column));
  return result;
}

}  // namespace hearth
