#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace hearth {

// Plain values as the bytes that they are in memory, for data that stays within one cluster.

template <typename T>
void AppendBytes(const T& value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  // Throws past the end.
  std::string_view Take(size_t count) {
    if (count > rest_.size()) throw std::out_of_range("The data ends early.");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  template <typename T>
  T Read() {
    T value;
    std::memcpy(static_cast<void*>(&value), Take(sizeof(T)).data(), sizeof(T));
    return value;
  }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace hearth
