#include "common/functions/text/characters.h"

#include <simdjson.h>

#include "common/column/reshape.h"
#include "common/functions/text/ascii.h"

namespace hearth {

ColumnPtr CountAllCharacters(const Column& text) {
  const Offset* ends = text.offsets.data<Offset>();
  const char* bytes = text.data.data<char>() + ends[0];
  const size_t size = ends[text.size] - ends[0];
  if (!simdjson::validate_utf8(bytes, size)) return nullptr;
  // In valid text, each byte but a continuation starts a character. These are counted for all rows in one pass.
  const auto continuations = [&](size_t word) {
    const uint64_t bits = LoadWord(bytes + 8 * word);
    return (bits & ~(bits << 1) & kHighBits) >> 7;
  };
  const auto sum_of_bytes = [](uint64_t word) { return word * kEachByte >> 56; };
  Array<uint32_t> before_word(size / 8 + 1), counts(text.size);
  uint32_t total = 0;
  for (size_t word = 0; word <= size / 8; total += sum_of_bytes(continuations(word++))) before_word[word] = total;
  uint32_t previous = 0;
  for (size_t row = 0; row < text.size; ++row) {
    const size_t end = ends[row + 1] - ends[0];
    if (end < size && (bytes[end] & 0xC0) == 0x80) return nullptr;
    const uint32_t so_far =
        before_word[end / 8] + sum_of_bytes(continuations(end / 8) & ((uint64_t{1} << end % 8 * 8) - 1));
    counts[row] = ends[row + 1] - ends[row] - (so_far - previous);
    previous = so_far;
  }
  return AddNulls(MakeNarrowIntegers(text.size, sizeof(uint32_t), counts.Release()), text.nulls);
}

}  // namespace hearth
