#pragma once

#include <array>
#include <cstring>

#include "common/functions/aggregate/states.h"
#include "common/functions/call.h"

namespace hearth {

// What the sketches share. They have the binary layouts of Apache DataSketches, so Spark and Hearth read each other's.

// The 128-bit MurmurHash3, with DataSketches' seed, of the first argument. Nothing for NULL and for empty values.
std::optional<std::array<uint64_t, 2>> SketchHash(const Row& row);

// Makes argument `arg` a literal from `least` to `most`, which is `otherwise` if it was left out.
Status BindSketchSize(Call& call, size_t arg, int otherwise, int least, int most, const ErrorClass& error);

// Reads little-endian numbers. Past the end it gives zeros, and is no longer ok().
class SketchReader {
 public:
  explicit SketchReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  size_t remaining() const { return rest_.size(); }
  std::string_view ReadBytes(size_t count) {
    ok_ &= count <= rest_.size();
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  template <typename T>
  T Read() {
    T value{};
    const std::string_view bytes = ReadBytes(sizeof(T));
    if (ok_) std::memcpy(&value, bytes.data(), sizeof(T));
    return value;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

template <typename... Numbers>
void WriteNumbers(CountedString& out, Numbers... numbers) {
  (out.append(reinterpret_cast<const char*>(&numbers), sizeof(numbers)), ...);
}

template <typename... Numbers>
void WriteBytes(CountedString& out, Numbers... bytes) {
  WriteNumbers(out, static_cast<uint8_t>(bytes)...);
}

// The State of an aggregate that combines sketches, of which the first sets the size. A Sketch has:
//   static StatusOr<Sketch> Read(std::string_view bytes);
//   CountedString Write() const;
// `kCombine` takes the sketch so far, the next and the call. `kFinish` takes the result, if there is one, and the call.
template <typename Sketch, auto kCombine, auto kFinish>
class CombinedSketches {
 public:
  void Add(const Row& row) {
    if (!row.IsNull(0) && status_.ok()) Include(Sketch::Read(row.Text(0)), row.call());
  }
  void Merge(CombinedSketches& other, const Expr& call) {
    status_.Update(other.status_);
    if (other.sketch_) Include(*std::move(other.sketch_), call);
  }
  Status Finish(const Expr& call, ColumnBuilder& out) const {
    HEARTH_RETURN_IF_ERROR(status_);
    out.AppendText(kFinish(sketch_, call).Write());
    return OkStatus();
  }

 private:
  void Include(StatusOr<Sketch> next, const Expr& call) {
    status_.Update(next.status());
    if (!next.ok()) return;
    if (sketch_) return status_.Update(kCombine(*sketch_, *next, call));
    sketch_ = *std::move(next);
  }

  std::optional<Sketch> sketch_;
  Status status_;
};

}  // namespace hearth
