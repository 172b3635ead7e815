#include "common/sources/orc/calendar_mark.h"

#include <cstdint>

namespace hearth {
namespace {

// Protobuf tags, each a field's number and its wire type.
constexpr uint64_t kFooterTag = 2 << 3 | 2, kCalendarTag = 11 << 3;
constexpr uint64_t kProlepticGregorian = 2;

uint64_t TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const uint8_t byte = bytes.front();
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// What follows the tag, or nothing. These messages have only varints and fields with a length.
std::string_view FieldValue(std::string_view message, uint64_t wanted) {
  while (!message.empty()) {
    const uint64_t tag = TakeVarint(message);
    const std::string_view rest = message;
    const uint64_t number = TakeVarint(message);
    const std::string_view contents = message.substr(0, tag % 8 == 0 ? 0 : number);
    if (tag == wanted) return tag % 8 == 0 ? rest : contents;
    message.remove_prefix(contents.size());
  }
  return {};
}

}  // namespace

bool IsMarkedProleptic(std::string_view file_tail) {
  std::string_view calendar = FieldValue(FieldValue(file_tail, kFooterTag), kCalendarTag);
  return TakeVarint(calendar) == kProlepticGregorian;
}

// A file ends with its footer, its postscript, whose first field is the footer's length, and the postscript's length.
void MarkProleptic(std::string& ending, bool compressed) {
  std::string field = Varint(kCalendarTag) + Varint(kProlepticGregorian);
  // The header of a chunk that is stored as it is.
  if (compressed) field.insert(0, {static_cast<char>(2 * field.size() + 1), 0, 0});
  const size_t old_size = static_cast<uint8_t>(ending.back()), start = ending.size() - 1 - old_size;
  std::string_view rest = std::string_view(ending).substr(start, old_size);
  std::string postscript = Varint(TakeVarint(rest));
  postscript += Varint(TakeVarint(rest) + field.size());
  postscript += rest;
  ending.resize(start);
  ending += field + postscript + static_cast<char>(postscript.size());
}

}  // namespace hearth
