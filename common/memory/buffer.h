#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

namespace hearth {

// Counted bytes that copies share. Whoever allocates fills them, and nobody writes once they are shared.
class Buffer {
 public:
  // So many bytes past the end may be read, and by the one who fills it written, which spares kernels a tail loop.
  static constexpr size_t kPadding = 64;

  Buffer() = default;
  // Uninitialised. Throws std::bad_alloc past the memory budget.
  static Buffer Allocate(size_t bytes);
  static Buffer Filled(size_t bytes, uint8_t byte);
  static Buffer CopyOf(const void* data, size_t bytes);
  // `data` must be counted and padded already.
  static Buffer Adopt(std::shared_ptr<uint8_t> data, size_t bytes);

  template <typename T = uint8_t>
  T* data() const {
    return reinterpret_cast<T*>(data_.get());
  }
  size_t size() const { return size_; }
  explicit operator bool() const { return data_ != nullptr; }
  Buffer Slice(size_t offset, size_t bytes) const;

 private:
  std::shared_ptr<uint8_t> data_;
  size_t size_ = 0;
};

// A growable array of plain values in a Buffer. Unlike std::vector it is counted, padded and not initialised.
template <typename T>
class Array {
 public:
  Array() = default;
  explicit Array(size_t size) { Resize(size); }
  Array(size_t size, T fill) { Resize(size, fill); }
  Array(Array&& other) noexcept { *this = std::move(other); }
  Array& operator=(Array&& other) noexcept {
    std::swap(buffer_, other.buffer_);
    std::swap(size_, other.size_);
    return *this;
  }

  T* data() { return buffer_.data<T>(); }
  const T* data() const { return buffer_.data<T>(); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t i) { return data()[i]; }
  const T& operator[](size_t i) const { return data()[i]; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }

  void Reserve(size_t size) {
    if (size * sizeof(T) > buffer_.size()) [[unlikely]]
      Grow(size);
  }
  void Resize(size_t size) {
    Reserve(size);
    size_ = size;
  }
  void Resize(size_t size, T fill) {
    Reserve(size);
    T* values = data();
    for (size_t i = size_; i < size; ++i) values[i] = fill;
    size_ = size;
  }
  void Push(T value) {
    Reserve(size_ + 1);
    data()[size_++] = value;
  }
  void Append(const T* values, size_t count) {
    Reserve(size_ + count);
    if (count > 0) std::memcpy(data() + size_, values, count * sizeof(T));
    size_ += count;
  }
  void Clear() { size_ = 0; }
  // Leaves the array empty.
  Buffer Release() {
    Buffer result = buffer_ ? buffer_.Slice(0, size_ * sizeof(T)) : Buffer::Allocate(0);
    buffer_ = {};
    size_ = 0;
    return result;
  }

 private:
  [[gnu::noinline]] void Grow(size_t size) {
    const size_t doubled = 2 * buffer_.size();
    Buffer larger = Buffer::Allocate(size * sizeof(T) > doubled ? size * sizeof(T) : doubled);
    if (size_ > 0) std::memcpy(larger.data(), buffer_.data(), size_ * sizeof(T));
    buffer_ = std::move(larger);
  }

  Buffer buffer_;
  size_t size_ = 0;
};

}  // namespace hearth
