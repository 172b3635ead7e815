#pragma once

#include "common/column/reshape.h"

namespace hearth {

// The text that `write(text, out)` makes of each row. It returns where it stopped, having written at most `factor`
// bytes for each one given, and `extra` more.
template <typename Write>
ColumnPtr MapText(const ColumnPtr& given, size_t factor, size_t extra, Write write) {
  const ColumnPtr text = Flatten(given);
  const size_t rows = text->size;
  const Offset* bounds = text->offsets.data<Offset>();
  Array<Offset> offsets(rows + 1);
  const Buffer characters = Buffer::Allocate(factor * (bounds[rows] - bounds[0]) + extra * rows);
  const char* const in = text->data.data<char>();
  char *const begin = characters.data<char>(), *out = begin;
  Offset* ends = offsets.data();
  ends[0] = 0;
  for (size_t row = 0; row < rows; ++row) {
    out = write(std::string_view(in + bounds[row], in + bounds[row + 1]), out);
    ends[row + 1] = out - begin;
  }
  return MakeText(rows, offsets.Release(), characters, text->nulls);
}

}  // namespace hearth
