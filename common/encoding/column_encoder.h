#pragma once

#include "common/encoding/encoded_column.h"

namespace hearth {

class TextEncoder;

// Encodes the batches of one cached column of any type, each in the way that its values favour. Thread-safe.
class ColumnEncoder {
 public:
  // Unless `compressed`, everything is kept plain.
  ColumnEncoder(const Type& type, bool compressed);
  ColumnEncoder(ColumnEncoder&&) noexcept;
  ~ColumnEncoder();

  // The result cannot be decoded before Finish.
  EncodedPtr Encode(const ColumnPtr& column, ByteWriter& out);
  // Returns the size of what the batches share, beyond their own bytes.
  size_t Finish();

 private:
  EncodedPtr EncodeValues(const ColumnPtr& column, ByteWriter& out);

  Type type_;
  bool compressed_;
  std::unique_ptr<TextEncoder> text_;
  std::vector<ColumnEncoder> children_;
};

}  // namespace hearth
