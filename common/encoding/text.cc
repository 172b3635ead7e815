#include "common/encoding/text.h"

#include <lz4.h>

#include <algorithm>

#include "common/column/lengths.h"
#include "common/column/reshape.h"
#include "common/encoding/numbers.h"
#include "common/encoding/symbol_table.h"

namespace hearth {
namespace {

// A compressed form is kept only if it is at most this share of the plain one.
constexpr double kWorthCompressing = 0.85;

std::string_view CharactersOf(const Column& text) {
  const Offset* ends = text.offsets.data<Offset>();
  return {text.data.data<char>() + ends[0], ends[text.size] - ends[0]};
}

class PlainText : public EncodedColumn {
 public:
  PlainText(const Column& text, ByteWriter& out)
      : lengths_(EncodeIntegers(*LengthsOf(text), out)),
        characters_(out.Write(CharactersOf(text).data(), CharactersOf(text).size())) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    const ColumnPtr lengths = lengths_->Decode(bytes, Selection(rows.total()));
    return Flatten(rows.Apply(MakeText(rows.total(), OffsetsFromLengths(lengths), characters_.In(bytes))));
  }
  std::string_view name() const override { return "plain"; }

 private:
  EncodedPtr lengths_;
  Region characters_;
};

class DictionaryText : public EncodedColumn {
 public:
  DictionaryText(std::shared_ptr<const ColumnPtr> dictionary, EncodedPtr codes)
      : dictionary_(std::move(dictionary)), codes_(std::move(codes)) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    return MakeDictionary(*dictionary_, Flatten(codes_->Decode(bytes, rows)));
  }
  std::string_view name() const override { return "dictionary"; }

 private:
  std::shared_ptr<const ColumnPtr> dictionary_;
  EncodedPtr codes_;
};

class SymbolText : public EncodedColumn {
 public:
  SymbolText(std::shared_ptr<const SymbolTable> symbols, size_t text_bytes, EncodedPtr codes)
      : symbols_(std::move(symbols)), text_bytes_(text_bytes), codes_(std::move(codes)) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    const ColumnPtr codes = codes_->Decode(bytes, rows);
    return symbols_->Decompress(*codes, std::min(text_bytes_, sizeof(uint64_t) * CharactersOf(*codes).size()));
  }
  std::string_view name() const override { return "symbol-table"; }

 private:
  std::shared_ptr<const SymbolTable> symbols_;
  size_t text_bytes_;
  EncodedPtr codes_;
};

class Lz4Text : public EncodedColumn {
 public:
  Lz4Text(const Column& text, std::string_view compressed, ByteWriter& out)
      : lengths_(EncodeIntegers(*LengthsOf(text), out)), compressed_(out.Write(compressed.data(), compressed.size())) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    Buffer offsets = OffsetsFromLengths(lengths_->Decode(bytes, Selection(rows.total())));
    Buffer characters = Buffer::Allocate(offsets.data<Offset>()[rows.total()]);
    LZ4_decompress_safe(compressed_.In(bytes).data<char>(), characters.data<char>(), compressed_.size,
                        characters.size());
    return rows.Apply(MakeText(rows.total(), std::move(offsets), std::move(characters)));
  }
  std::string_view name() const override { return "lz4"; }

 private:
  EncodedPtr lengths_;
  Region compressed_;
};

EncodedPtr TryLz4(const Column& text, ByteWriter& out) {
  const std::string_view characters = CharactersOf(text);
  if (characters.size() > LZ4_MAX_INPUT_SIZE) return nullptr;
  Array<char> compressed(characters.size() * kWorthCompressing);
  const size_t size = LZ4_compress_default(characters.data(), compressed.data(), characters.size(), compressed.size());
  return size > 0 ? std::make_unique<Lz4Text>(text, std::string_view(compressed.data(), size), out) : nullptr;
}

// The same rows over a dictionary of their own, or null if a sample shows next to no repeats.
ColumnPtr WithLocalDictionary(const ColumnPtr& column) {
  constexpr size_t kSample = 2048, kFewestRepeats = 10;
  if (column->is_dictionary() && 2 * column->base->size <= column->size) return column;
  const ColumnPtr text = Flatten(column);
  const size_t sampled = std::min(kSample, text->size);
  StringTable entries;
  Array<RowIndex> codes(text->size);
  entries.Insert(*Slice(text, 0, sampled), codes.data());
  if (sampled == kSample && sampled - entries.size() < kFewestRepeats) return nullptr;
  entries.Insert(*Slice(text, sampled, text->size - sampled), codes.data() + sampled);
  return MakeDictionary(entries.ToColumn(),
                        MakeIntegers(text->size, sizeof(RowIndex), {0, Int128(entries.size() - 1)}, codes.Release()));
}

}  // namespace

EncodedPtr EncodePlainText(const Column& text, ByteWriter& out) { return std::make_unique<PlainText>(text, out); }

EncodedPtr TextEncoder::Encode(const ColumnPtr& column, ByteWriter& out) {
  constexpr size_t kLongText = 512;
  if (EncodedPtr codes = TryDictionary(column, out)) return codes;
  const ColumnPtr text = Flatten(column);
  EncodedPtr compressed = FlatBytes(*text) > kLongText * text->size ? TryLz4(*text, out) : TrySymbols(*text, out);
  return compressed ? std::move(compressed) : EncodePlainText(*text, out);
}

EncodedPtr TextEncoder::TryDictionary(const ColumnPtr& column, ByteWriter& out) {
  // The dictionary never moves to disk, so it stays small. It also closes once its rows prove nearly all distinct.
  constexpr size_t kMostBytes = 8 << 20, kTrialEntries = 32 << 10;
  std::unique_lock lock(mutex_);
  if (dictionary_closed_) return nullptr;
  lock.unlock();
  const ColumnPtr local = WithLocalDictionary(column);
  if (!local) return nullptr;
  Array<RowIndex> shared_codes(local->base->size);
  lock.lock();
  dictionary_closed_ |= entries_.bytes() + FlatBytes(*local->base) > kMostBytes ||
                        (entries_.size() > kTrialEntries && entries_.size() > 0.9 * dictionary_rows_);
  if (dictionary_closed_) return nullptr;
  dictionary_closed_ = true;  // If the insert throws, other threads must keep out of what it leaves.
  entries_.Insert(*local->base, shared_codes.data());
  dictionary_closed_ = false;
  dictionary_rows_ += column->size;
  lock.unlock();
  const ColumnPtr codes =
      MakeDictionary(MakeNarrowIntegers(local->base->size, sizeof(RowIndex), shared_codes.Release()), local->codes);
  return std::make_unique<DictionaryText>(
      dictionary_, EncodeIntegers(*MakeNarrowIntegers(codes->size, codes->width, codes->data), out));
}

EncodedPtr TextEncoder::TrySymbols(const Column& text, ByteWriter& out) {
  // Training takes milliseconds and a table takes 200 kB, so both are for columns of some size.
  constexpr size_t kFewestBytes = 32 << 10, kMostTables = 16;
  constexpr double kDrift = 1.3;
  const size_t bytes = CharactersOf(text).size();
  std::unique_lock lock(mutex_);
  std::shared_ptr<const SymbolTable> symbols = symbols_;
  const double expected_ratio = trained_ratio_;
  const bool may_train = bytes >= kFewestBytes && tables_ < kMostTables;
  lock.unlock();
  ColumnPtr codes = symbols ? symbols->Compress(text) : nullptr;
  if (may_train && (!codes || CharactersOf(*codes).size() > kDrift * expected_ratio * bytes)) {
    symbols = SymbolTable::Train(text);
    codes = symbols->Compress(text);
    lock.lock();
    symbols_ = symbols;
    trained_ratio_ = static_cast<double>(CharactersOf(*codes).size()) / bytes;
    ++tables_;
    lock.unlock();
  }
  if (!codes || CharactersOf(*codes).size() > kWorthCompressing * bytes) return nullptr;
  return std::make_unique<SymbolText>(std::move(symbols), bytes, EncodePlainText(*codes, out));
}

size_t TextEncoder::Finish() {
  *dictionary_ = entries_.ToColumn();
  return entries_.bytes() + tables_ * sizeof(SymbolTable);
}

}  // namespace hearth
