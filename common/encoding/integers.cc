#include <algorithm>
#include <bit>
#include <numeric>

#include "common/column/hash.h"
#include "common/column/hash_index.h"
#include "common/column/reshape.h"
#include "common/encoding/numbers.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

// Bit-packing decodes fastest and can pick single rows, so another encoding must be this many times smaller.
constexpr size_t kWorthSlowerDecoding = 4;

int BitsFor(UInt128 span) { return std::bit_width(static_cast<uint64_t>(span)); }

class PlainNumbers : public EncodedColumn {
 public:
  PlainNumbers(const Column& column, ByteWriter& out)
      : real_(column.storage == Storage::kReal),
        width_(column.width),
        range_(column.range),
        values_(out.Write(column.data.data(), column.size * column.width)) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    return rows.Apply(real_ ? MakeReals(rows.total(), values_.In(bytes))
                            : MakeIntegers(rows.total(), width_, range_, values_.In(bytes)));
  }
  std::string_view name() const override { return "plain"; }

 private:
  bool real_;
  int width_;
  Range range_;
  Region values_;
};

class ConstantInteger : public EncodedColumn {
 public:
  explicit ConstantInteger(Int128 value) : value_(value) {}

  ColumnPtr Decode(const ColumnBytes&, const Selection& rows) const override {
    return RepeatRow(MakeNarrowIntegers(1, sizeof(value_), Buffer::CopyOf(&value_, sizeof(value_))), 0, rows.count());
  }
  std::string_view name() const override { return "constant"; }

 private:
  Int128 value_;
};

// Each value is the least one plus a multiple of `step`.
class BitPacked : public EncodedColumn {
 public:
  BitPacked(const Column& column, uint64_t step, ByteWriter& out)
      : width_(column.width), bits_(BitsFor(column.range.Span() / step)), step_(step), range_(column.range) {
    const size_t lanes = kPackedRowBytes / width_, lane_bits = (column.size + lanes - 1) / lanes * bits_;
    uint8_t* packed = out.Allocate((lane_bits / (8 * width_) + 2) * kPackedRowBytes, packed_);
    if (step == 1) {
      Simd().pack(column.data.data(), width_, column.size, range_.min, bits_, packed);
      return;
    }
    const Buffer multiples = Buffer::Allocate(column.size * width_);
    VisitWidth(width_, [&]<typename T>(T) {
      const T* in = column.data.data<T>();
      const auto base = static_cast<uint64_t>(range_.min);
      std::transform(in, in + column.size, multiples.data<T>(),
                     [&](T v) { return (static_cast<uint64_t>(v) - base) / step; });
    });
    Simd().pack(multiples.data(), width_, column.size, 0, bits_, packed);
  }

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    // Picking out one value misses the cache, which costs as much as unpacking about this many bytes of them.
    constexpr size_t kPickBytes = 256;
    const uint8_t* packed = bytes.data() + packed_.offset;
    if (rows.count() * kPickBytes > rows.total() * width_) {
      Buffer values = Buffer::Allocate(rows.total() * width_);
      Simd().unpack(packed, bytes.ahead, width_, rows.total(), range_.min, step_, bits_, values.data());
      return rows.Apply(MakeIntegers(rows.total(), width_, range_, std::move(values)));
    }
    Buffer values = Buffer::Allocate(rows.count() * width_);
    VisitWidth(width_, [&]<typename T>(T) {
      if constexpr (sizeof(T) <= 8) Pick(reinterpret_cast<const std::make_unsigned_t<T>*>(packed), rows.rows(), values);
    });
    return MakeIntegers(rows.count(), width_, range_, std::move(values));
  }
  std::string_view name() const override { return "bit-packed"; }

 private:
  template <typename U>
  void Pick(const U* packed, Rows rows, const Buffer& values) const {
    using Pair = std::conditional_t<sizeof(U) == 8, UInt128, uint64_t>;
    constexpr size_t kLanes = kPackedRowBytes / sizeof(U), kLaneBits = 8 * sizeof(U);
    const uint64_t bits = bits_, mask = (Pair{1} << bits) - 1, base = range_.min, step = step_;
    U* out = values.data<U>();
    for (const size_t row : rows) {
      const size_t bit = row / kLanes * bits;
      const U* word = packed + bit / kLaneBits * kLanes + row % kLanes;
      *out++ =
          base + step * (static_cast<uint64_t>(
                             (word[0] | Pair{word[bit % kLaneBits + bits > kLaneBits ? kLanes : 0]} << kLaneBits) >>
                             bit % kLaneBits) &
                         mask);
    }
  }

  int width_;
  int bits_;
  uint64_t step_;
  Range range_;
  Region packed_;
};

class RunLength : public EncodedColumn {
 public:
  template <typename T>
  RunLength(std::span<const T> values, ByteWriter& out) {
    Array<T> run_values;
    Array<int32_t> ends;
    for (size_t i = 1; i <= values.size(); ++i) {
      if (i < values.size() && values[i] == values[i - 1]) continue;
      run_values.Push(values[i - 1]);
      ends.Push(i);
    }
    runs_ = ends.size();
    values_ = EncodeArray(std::move(run_values), out);
    ends_ = EncodeArray(std::move(ends), out);
  }

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    const ColumnPtr values = Flatten(values_->Decode(bytes, Selection(runs_)));
    const ColumnPtr ends = WithWidth(ends_->Decode(bytes, Selection(runs_)), sizeof(int32_t));
    Buffer expanded = Buffer::Allocate(rows.total() * values->width);
    VisitWidth(values->width, [&]<typename T>(T) {
      // Writing past a run's end is harmless, and lets each step be one or two vector stores.
      constexpr size_t kStep = 32 / sizeof(T);
      T* out = expanded.data<T>();
      for (size_t run = 0, begin = 0; run < runs_; ++run) {
        const size_t end = ends->data.data<int32_t>()[run];
        const T value = values->data.data<T>()[run];
        for (; begin < end; begin += kStep) std::fill_n(out + begin, kStep, value);
        begin = end;
      }
    });
    return rows.Apply(MakeIntegers(rows.total(), values->width, values->range, std::move(expanded)));
  }
  std::string_view name() const override { return "run-length"; }

 private:
  size_t runs_;
  EncodedPtr values_;
  EncodedPtr ends_;
};

class Delta : public EncodedColumn {
 public:
  Delta(const Column& column, const Column& differences, ByteWriter& out)
      : width_(column.width),
        first_(column.Int64At(0)),
        range_(column.range),
        differences_(EncodeIntegers(differences, out)) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    const size_t total = rows.total();
    const ColumnPtr differences = WithWidth(differences_->Decode(bytes, Selection(total - 1)), width_);
    Buffer values = Buffer::Allocate(total * width_);
    VisitWidth(width_, [&]<typename T>(T) {
      const T* in = differences->data.data<T>();
      T* out = values.data<T>();
      T value = out[0] = first_;
      for (size_t i = 1; i < total; ++i) out[i] = value += in[i - 1];
    });
    return rows.Apply(MakeIntegers(total, width_, range_, std::move(values)));
  }
  std::string_view name() const override { return "delta"; }

 private:
  int width_;
  int64_t first_;
  Range range_;
  EncodedPtr differences_;
};

class NumberDictionary : public EncodedColumn {
 public:
  NumberDictionary(const Column& entries, Array<RowIndex> codes, ByteWriter& out)
      : size_(entries.size), entries_(EncodePlainNumbers(entries, out)), codes_(EncodeArray(std::move(codes), out)) {}

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    return MakeDictionary(entries_->Decode(bytes, Selection(size_)), codes_->Decode(bytes, rows));
  }
  std::string_view name() const override { return "dictionary"; }

 private:
  size_t size_;
  EncodedPtr entries_;
  EncodedPtr codes_;
};

// The largest number that divides every value's distance from the least.
template <typename T>
uint64_t CommonStep(std::span<const T> values, Range range) {
  uint64_t step = range.Span();
  for (size_t i = 0; i < values.size() && step > 1; ++i) {
    const uint64_t distance = static_cast<uint64_t>(values[i]) - static_cast<uint64_t>(range.min);
    if (distance % step != 0) step = std::gcd(step, distance);
  }
  return step;
}

EncodedPtr TryDelta(const Column& column, size_t packed_bits, ByteWriter& out) {
  const Int128 span = column.range.Span();
  if (Range{-span, span}.Width() > column.width) return nullptr;
  const size_t count = column.size - 1;
  Buffer differences = Buffer::Allocate(count * column.width);
  const uint8_t* values = column.data.data();
  Simd().arithmetic(ArithmeticOp::kSubtract, values + column.width, values, column.width, count, differences.data());
  const Range range = Simd().min_max(differences.data(), column.width, count);
  if (BitsFor(range.Span()) * kWorthSlowerDecoding > packed_bits) return nullptr;
  return std::make_unique<Delta>(column, *MakeNarrowIntegers(count, column.width, std::move(differences)), out);
}

size_t CountRuns(const Column& column) {
  const Buffer changes = Buffer::Allocate(column.size);
  const uint8_t* values = column.data.data();
  Simd().compare(/*less=*/false, /*negate=*/true, values, values + column.width, column.width, column.size - 1,
                 changes.data());
  return 1 + Simd().count_mask(changes.data(), column.size - 1);
}

}  // namespace

EncodedPtr EncodePlainNumbers(const Column& column, ByteWriter& out) {
  return std::make_unique<PlainNumbers>(column, out);
}

EncodedPtr TryNumberDictionary(const Column& column, ByteWriter& out) {
  const size_t most_entries = column.size / 8;
  const uint64_t* values = column.data.data<uint64_t>();
  HashIndex index;
  index.Reserve(most_entries + 1);
  Array<RowIndex> first_rows, codes(column.size);
  for (size_t i = 0; i < column.size; ++i) {
    codes[i] = index.Insert(HashWord(values[i]), [&](RowIndex id) { return values[first_rows[id]] == values[i]; });
    if (codes[i] == first_rows.size()) first_rows.Push(i);
    if (index.size() > most_entries) return nullptr;
  }
  return std::make_unique<NumberDictionary>(*Take(std::make_shared<Column>(column), first_rows), std::move(codes), out);
}

EncodedPtr EncodeIntegers(const Column& column, ByteWriter& out) {
  constexpr size_t kTooFewToPack = 64, kBitsForRunEnd = 16;
  if (column.range.Span() == 0) return std::make_unique<ConstantInteger>(column.range.min);
  if (column.size < kTooFewToPack) return EncodePlainNumbers(column, out);
  return VisitWidth(column.width, [&]<typename T>(T) -> EncodedPtr {
    const std::span<const T> values(column.data.data<T>(), column.size);
    const uint64_t step = sizeof(T) <= 8 ? CommonStep(values, column.range) : 1;
    const size_t bits = sizeof(T) <= 8 ? BitsFor(column.range.Span() / step) : 8 * sizeof(T);
    if (CountRuns(column) * (bits + kBitsForRunEnd) * kWorthSlowerDecoding <= column.size * bits) {
      return std::make_unique<RunLength>(values, out);
    }
    if (sizeof(T) > 8) return EncodePlainNumbers(column, out);
    if (EncodedPtr delta = TryDelta(column, bits, out)) return delta;
    if (EncodedPtr dictionary = bits > 32 ? TryNumberDictionary(column, out) : nullptr) return dictionary;
    return bits == 8 * sizeof(T) ? EncodePlainNumbers(column, out) : std::make_unique<BitPacked>(column, step, out);
  });
}

}  // namespace hearth
