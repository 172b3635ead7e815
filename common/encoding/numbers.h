#pragma once

#include "common/encoding/encoded_column.h"

namespace hearth {

// These take flat columns of at least one row, and keep the values of NULL slots but not the NULLs.

EncodedPtr EncodePlainNumbers(const Column& column, ByteWriter& out);
// Constant, run-length, delta, dictionary or bit-packed. The column's range must be tight.
EncodedPtr EncodeIntegers(const Column& column, ByteWriter& out);
// As integers if they were decimals once; otherwise in a dictionary, or plain.
EncodedPtr EncodeReals(const Column& column, ByteWriter& out);

// With a tight range, and then as EncodeIntegers.
template <typename T>
EncodedPtr EncodeArray(Array<T> values, ByteWriter& out) {
  const size_t size = values.size();
  return EncodeIntegers(*MakeNarrowIntegers(size, sizeof(T), values.Release()), out);
}

// Null unless a flat column of 8-byte values has few distinct ones.
EncodedPtr TryNumberDictionary(const Column& column, ByteWriter& out);

}  // namespace hearth
