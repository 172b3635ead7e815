#pragma once

#include "common/column/selection.h"

namespace hearth {

// The bytes of one column of one cached batch.
struct ColumnBytes : Buffer {
  // How far from these the bytes of the batch to be read next lie. Scans wait on memory more than on anything else, so
  // decoding one batch prefetches the next.
  ptrdiff_t ahead = 0;
};

// How one column of one cached batch is laid out in its bytes, which are kept apart so that they can move to disk.
// Immutable once built, so any number of scans may share it.
class EncodedColumn {
 public:
  virtual ~EncodedColumn() = default;
  // Decodes only `rows`, where the encoding allows. Dictionary text stays as codes. The result may share `bytes`.
  virtual ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const = 0;
  virtual std::string_view name() const = 0;
};
using EncodedPtr = std::unique_ptr<const EncodedColumn>;

// A place in a column's bytes.
struct Region {
  size_t offset = 0;
  size_t size = 0;

  Buffer In(const Buffer& bytes) const { return bytes.Slice(offset, size); }
};

// Collects the bytes of one column.
class ByteWriter {
 public:
  // Zeroed, aligned for vector loads, and valid until the next call.
  uint8_t* Allocate(size_t size, Region& region) {
    constexpr size_t kAlignment = 64;
    region = {(bytes_.size() + kAlignment - 1) / kAlignment * kAlignment, size};
    bytes_.Resize(region.offset + size, 0);
    return bytes_.data() + region.offset;
  }
  Region Write(const void* data, size_t size) {
    Region region;
    uint8_t* out = Allocate(size, region);
    if (size > 0) std::memcpy(out, data, size);
    return region;
  }
  Buffer Finish() const { return Buffer::CopyOf(bytes_.data(), bytes_.size()); }

 private:
  Array<uint8_t> bytes_;
};

}  // namespace hearth
