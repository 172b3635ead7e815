#pragma once

#include <array>

#include "common/column/column.h"

namespace hearth {

// Replaces the commonest pieces of text, of up to 8 bytes, with one byte each, so that any row can be decoded alone
// (after FSST). Immutable.
class SymbolTable {
 public:
  // Learns from a sample of a flat text column.
  static std::shared_ptr<const SymbolTable> Train(const Column& text);

  // Both take and give flat text without NULLs.
  ColumnPtr Compress(const Column& text) const;
  // `bytes` is at least the size of the result.
  ColumnPtr Decompress(const Column& codes, size_t bytes) const;

 private:
  static constexpr int kEscape = 255;  // The next byte stands for itself.
  static constexpr int kLongSlots = 4096;

  struct Symbol {
    uint64_t bytes = 0;
    uint8_t length = 0;
    auto operator<=>(const Symbol&) const = default;
  };
  struct Match {
    uint8_t code = kEscape;
    uint8_t length = 1;
  };
  struct LongSymbol {
    uint64_t bytes = 1;  // With these defaults nothing matches.
    uint8_t ignored_bits = 63;
    Match match;
  };

  void Clear();
  void Add(Symbol symbol);
  void Learn(const Column& sample);
  Match LongestAt(const char* text, size_t left) const;

  int size_ = 0;
  std::array<uint64_t, 256> bytes_{};
  std::array<uint8_t, 256> lengths_{};
  std::array<Match, 256> by_one_byte_;
  std::array<Match, 65536> by_two_bytes_;
  std::array<LongSymbol, kLongSlots> by_three_bytes_;  // Hashed; a prefix has one symbol at most.
};

}  // namespace hearth
