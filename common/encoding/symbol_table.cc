#include "common/encoding/symbol_table.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_map.h"
#include "common/column/builder.h"
#include "common/column/hash.h"

namespace hearth {
namespace {

static_assert(std::endian::native == std::endian::little);

uint64_t LoadWord(const char* text) {
  uint64_t word;
  std::memcpy(&word, text, sizeof(word));
  return word;
}

uint64_t FirstBytes(uint64_t word, int length) { return word & ~uint64_t{0} >> (64 - 8 * length); }

size_t SlotOf(uint64_t word) { return static_cast<uint32_t>(word << 8) * 2971215073U >> 20; }

}  // namespace

inline SymbolTable::Match SymbolTable::LongestAt(const char* text, size_t left) const {
  const uint64_t word = LoadWord(text);
  const LongSymbol& candidate = by_three_bytes_[SlotOf(word)];
  // Masks instead of branches, as which symbol matches cannot be predicted.
  const uint16_t is_long = -((word << candidate.ignored_bits == candidate.bytes) & (candidate.match.length <= left));
  const auto short_match =
      std::bit_cast<uint16_t>(*(left >= 2 ? &by_two_bytes_[word & 0xffff] : &by_one_byte_[word & 0xff]));
  return std::bit_cast<Match>(
      static_cast<uint16_t>((std::bit_cast<uint16_t>(candidate.match) & is_long) | (short_match & ~is_long)));
}

void SymbolTable::Clear() {
  size_ = 0;
  by_one_byte_.fill({});
  by_two_bytes_.fill({});
  by_three_bytes_.fill({});
}

void SymbolTable::Add(Symbol symbol) {
  const Match match{static_cast<uint8_t>(size_), symbol.length};
  if (symbol.length == 1) {
    by_one_byte_[symbol.bytes] = match;
    for (size_t pair = symbol.bytes; pair < by_two_bytes_.size(); pair += 256) {
      if (by_two_bytes_[pair].length == 1) by_two_bytes_[pair] = match;
    }
  } else if (symbol.length == 2) {
    by_two_bytes_[symbol.bytes] = match;
  } else {
    LongSymbol& slot = by_three_bytes_[SlotOf(symbol.bytes)];
    if (slot.match.code != kEscape) return;
    const uint8_t ignored_bits = 64 - 8 * symbol.length;
    slot = {symbol.bytes << ignored_bits, ignored_bits, match};
  }
  bytes_[size_] = symbol.bytes;
  lengths_[size_++] = symbol.length;
}

// Compresses the sample, and then keeps whichever symbols, and pairs of neighbours, would have covered most bytes.
void SymbolTable::Learn(const Column& sample) {
  absl::flat_hash_map<std::pair<uint64_t, uint8_t>, size_t> counts;
  for (size_t row = 0; row < sample.size; ++row) {
    const std::string_view text = sample.FlatTextAt(row);
    for (size_t at = 0, previous = 0; at < text.size();) {
      const size_t length = LongestAt(text.data() + at, text.size() - at).length;
      const auto count = [&](size_t begin, size_t bytes) {
        ++counts[{FirstBytes(LoadWord(text.data() + begin), bytes), bytes}];
      };
      count(at, length);
      if (length > 1) count(at, 1);
      if (previous > 0 && previous < 8) count(at - previous, std::min<size_t>(previous + length, 8));
      at += previous = length;
    }
  }
  std::vector<std::pair<size_t, Symbol>> ranked;
  for (const auto& [symbol, count] : counts) {
    // A missing single byte costs an escape, so those count for more than they cover.
    if (count > 1) ranked.push_back({count * (symbol.second == 1 ? 8 : symbol.second), {symbol.first, symbol.second}});
  }
  std::ranges::sort(ranked, std::greater());
  Clear();
  for (size_t i = 0; i < ranked.size() && size_ < kEscape; ++i) Add(ranked[i].second);
}

std::shared_ptr<const SymbolTable> SymbolTable::Train(const Column& text) {
  constexpr size_t kSampleBytes = 32 << 10, kLongestPiece = 512, kRounds = 7;
  const size_t bytes = text.offsets.data<Offset>()[text.size] - text.offsets.data<Offset>()[0];
  const size_t stride = std::min(bytes, text.size * kLongestPiece) / kSampleBytes + 1;
  ColumnBuilder pieces(TypeId::kBinary);
  for (size_t row = 0; row < text.size; ++row) {
    // By hash, as every n-th row may be all of one kind.
    if (HashWord(row) % stride == 0) pieces.AppendText(text.FlatTextAt(row).substr(0, kLongestPiece));
  }
  const ColumnPtr sample = pieces.Finish();
  // A round can make things worse, as longer symbols shift where the next ones must start.
  const auto table = std::make_unique<SymbolTable>();
  std::shared_ptr<const SymbolTable> best;
  size_t best_bytes = SIZE_MAX;
  for (size_t round = 0; round < kRounds; ++round) {
    table->Learn(*sample);
    const size_t compressed = table->Compress(*sample)->offsets.data<Offset>()[sample->size];
    if (compressed >= best_bytes) continue;
    best_bytes = compressed;
    best = std::make_shared<const SymbolTable>(*table);
  }
  return best;
}

ColumnPtr SymbolTable::Compress(const Column& text) const {
  const Offset* in_ends = text.offsets.data<Offset>();
  Buffer offsets = Buffer::Allocate((text.size + 1) * sizeof(Offset));
  Buffer codes = Buffer::Allocate(2 * (in_ends[text.size] - in_ends[0]));
  Offset* out_ends = offsets.data<Offset>();
  char* const begin = codes.data<char>();
  char* out = begin;
  const char* const characters = text.data.data<char>();
  out_ends[0] = 0;
  for (size_t row = 0, rows = text.size; row < rows; ++row) {
    for (const char* in = characters + in_ends[row], *end = characters + in_ends[row + 1]; in < end;) {
      const Match match = LongestAt(in, end - in);
      out[1] = *in;
      out[0] = match.code;
      out += 1 + (match.code == kEscape);
      in += match.length;
    }
    out_ends[row + 1] = out - begin;
  }
  return MakeText(text.size, std::move(offsets), std::move(codes));
}

ColumnPtr SymbolTable::Decompress(const Column& codes, size_t bytes) const {
  // Decoding runs through rows without stopping at their ends, which would cost a mispredicted branch each. It notes
  // where each code's text begins, and the rows' offsets are then looked up.
  constexpr size_t kChunk = 2048;
  uint16_t starts[kChunk + 2];
  const Offset* code_ends = codes.offsets.data<Offset>();
  Buffer offsets = Buffer::Allocate((codes.size + 1) * sizeof(Offset));
  Buffer characters = Buffer::Allocate(bytes);
  Offset* ends = offsets.data<Offset>();
  const uint64_t* symbols = bytes_.data();
  const uint8_t* lengths = lengths_.data();
  size_t written = 0, row = 0;
  for (size_t at = code_ends[0]; row <= codes.size;) {
    const uint8_t* in = codes.data.data() + at;
    char* out = characters.data<char>() + written;
    const size_t count = std::min(kChunk, code_ends[codes.size] - at);
    size_t i = 0, length = 0;
    const auto expand = [&](size_t code) {
      starts[i++] = length;
      std::memcpy(out + length, &symbols[code], sizeof(uint64_t));
      length += lengths[code];
    };
    while (i < count) {
      const uint64_t word = LoadWord(reinterpret_cast<const char*>(in + i));
      const bool has_escape = (~word - 0x0101010101010101) & word & 0x8080808080808080;
      if (!has_escape && i + 8 <= count) [[likely]] {
#pragma GCC unroll 8
        for (int shift = 0; shift < 64; shift += 8) expand(word >> shift & 0xff);
      } else if (in[i] != kEscape) {
        expand(in[i]);
      } else {
        starts[i] = length;
        out[length++] = in[i + 1];
        i += 2;
      }
    }
    starts[i] = length;
    for (; row <= codes.size && code_ends[row] <= at + i; ++row) ends[row] = written + starts[code_ends[row] - at];
    at += i;
    written += length;
  }
  return MakeText(codes.size, std::move(offsets), std::move(characters));
}

}  // namespace hearth
