#include "common/encoding/column_encoder.h"

#include "common/column/lengths.h"
#include "common/column/reshape.h"
#include "common/encoding/numbers.h"
#include "common/encoding/text.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

class AllNull : public EncodedColumn {
 public:
  explicit AllNull(const Type& type) : null_(MakeConstant(type, {}, 1)) {}

  ColumnPtr Decode(const ColumnBytes&, const Selection& rows) const override {
    return RepeatRow(null_, 0, rows.count());
  }
  std::string_view name() const override { return "constant"; }

 private:
  ColumnPtr null_;
};

class Nullable : public EncodedColumn {
 public:
  Nullable(EncodedPtr nulls, EncodedPtr values) : nulls_(std::move(nulls)), values_(std::move(values)) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    return AddNulls(values_->Decode(bytes, rows), WithWidth(nulls_->Decode(bytes, rows), 1)->data);
  }
  std::string_view name() const override { return values_->name(); }

 private:
  EncodedPtr nulls_;
  EncodedPtr values_;
};

class List : public EncodedColumn {
 public:
  List(EncodedPtr lengths, EncodedPtr elements) : lengths_(std::move(lengths)), elements_(std::move(elements)) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    Buffer offsets = OffsetsFromLengths(lengths_->Decode(bytes, Selection(rows.total())));
    ColumnPtr elements = elements_->Decode(bytes, Selection(offsets.data<Offset>()[rows.total()]));
    return rows.Apply(MakeList(rows.total(), std::move(offsets), std::move(elements)));
  }
  std::string_view name() const override { return elements_->name(); }

 private:
  EncodedPtr lengths_;
  EncodedPtr elements_;
};

class Struct : public EncodedColumn {
 public:
  explicit Struct(std::vector<EncodedPtr> fields) : fields_(std::move(fields)) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    Columns fields;
    for (const EncodedPtr& field : fields_) fields.push_back(field->Decode(bytes, rows));
    return MakeStruct(rows.count(), std::move(fields));
  }
  std::string_view name() const override { return "struct"; }

 private:
  std::vector<EncodedPtr> fields_;
};

}  // namespace

ColumnEncoder::ColumnEncoder(const Type& type, bool compressed) : type_(type), compressed_(compressed) {
  if (type.storage() == Storage::kText && compressed) text_ = std::make_unique<TextEncoder>();
  if (type.storage() == Storage::kList) children_.emplace_back(type.element(), compressed);
  if (type.storage() == Storage::kStruct) {
    for (const Field& field : type.fields()) children_.emplace_back(field.type, compressed);
  }
}

ColumnEncoder::ColumnEncoder(ColumnEncoder&&) noexcept = default;
ColumnEncoder::~ColumnEncoder() = default;

EncodedPtr ColumnEncoder::Encode(const ColumnPtr& column, ByteWriter& out) {
  const Buffer nulls = CombinedNulls({&column, 1});
  const size_t null_count = nulls ? Simd().count_mask(nulls.data(), column->size) : 0;
  if (null_count == column->size) return std::make_unique<AllNull>(type_);
  EncodedPtr values = EncodeValues(column, out);
  if (null_count == 0) return values;
  return std::make_unique<Nullable>(EncodeIntegers(*MakeBooleans(column->size, nulls), out), std::move(values));
}

EncodedPtr ColumnEncoder::EncodeValues(const ColumnPtr& column, ByteWriter& out) {
  if (text_) return text_->Encode(column, out);
  ColumnPtr flat = Flatten(column);
  std::vector<EncodedPtr> fields;
  switch (type_.storage()) {
    case Storage::kInteger:
      flat = MakeNarrowIntegers(flat->size, flat->width, flat->data, flat->nulls);
      if (compressed_) return EncodeIntegers(*MakeIntegers(flat->size, flat->width, flat->range, flat->data), out);
      return EncodePlainNumbers(*flat, out);
    case Storage::kReal:
      return compressed_ ? EncodeReals(*flat, out) : EncodePlainNumbers(*flat, out);
    case Storage::kText:
      return EncodePlainText(*flat, out);
    case Storage::kList: {
      const Offset* ends = flat->offsets.data<Offset>();
      EncodedPtr elements = children_[0].Encode(Slice(flat->children[0], ends[0], ends[flat->size] - ends[0]), out);
      return std::make_unique<List>(EncodeIntegers(*LengthsOf(*flat), out), std::move(elements));
    }
    case Storage::kStruct:
      for (size_t i = 0; i < children_.size(); ++i) fields.push_back(children_[i].Encode(flat->children[i], out));
  }
  return std::make_unique<Struct>(std::move(fields));
}

size_t ColumnEncoder::Finish() {
  size_t bytes = text_ ? text_->Finish() : 0;
  for (ColumnEncoder& child : children_) bytes += child.Finish();
  return bytes;
}

}  // namespace hearth
