#include "common/sources/payload.h"

#include <bit>
#include <cstring>

namespace hearth {

PayloadWriter& PayloadWriter::AddInt(int64_t value) {
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

PayloadWriter& PayloadWriter::AddText(std::string_view text) {
  AddInt(text.size());
  bytes_.append(text);
  return *this;
}

PayloadWriter& PayloadWriter::AddTexts(const std::vector<std::string>& texts) {
  AddInt(texts.size());
  for (const std::string& text : texts) AddText(text);
  return *this;
}

PayloadWriter& PayloadWriter::AddOptions(const Options& options) {
  AddInt(options.size());
  for (const auto& [key, value] : options) AddText(key).AddText(value);
  return *this;
}

PayloadWriter& PayloadWriter::AddValue(const Value& value) {
  AddInt(static_cast<int>(value.kind()));
  switch (value.kind()) {
    case Value::Kind::kNull:
      return *this;
    case Value::Kind::kInteger:
      return AddInt(static_cast<int64_t>(value.integer() >> 64)).AddInt(value.int64());
    case Value::Kind::kReal:
      return AddInt(std::bit_cast<int64_t>(value.real()));
    case Value::Kind::kText:
      return AddText(value.text());
    case Value::Kind::kList:
      AddInt(value.items().size());
      for (const Value& item : value.items()) AddValue(item);
  }
  return *this;
}

PayloadWriter& PayloadWriter::AddType(const Type& type) {
  AddInt(static_cast<int>(type.id()));
  if (type.IsNested()) return AddSchema(type.fields());
  if (type.Is(TypeId::kDecimal)) return AddInt(type.precision()).AddInt(type.scale());
  if (type.Is(TypeId::kString)) return AddInt(type.length()).AddInt(type.is_char());
  if (type.Is(TypeId::kYearMonthInterval) || type.Is(TypeId::kDayTimeInterval)) {
    return AddInt(static_cast<int>(type.start_unit())).AddInt(static_cast<int>(type.end_unit()));
  }
  return *this;
}

PayloadWriter& PayloadWriter::AddSchema(const Schema& schema) {
  AddInt(schema.size());
  for (const Field& field : schema) AddText(field.name).AddType(field.type).AddInt(field.nullable);
  return *this;
}

int64_t PayloadReader::ReadInt() {
  int64_t value = 0;
  damaged_ |= rest_.size() < sizeof value;
  if (damaged_) return 0;
  std::memcpy(&value, rest_.data(), sizeof value);
  rest_.remove_prefix(sizeof value);
  return value;
}

size_t PayloadReader::ReadCount() {
  const size_t count = ReadInt();
  damaged_ |= count > rest_.size();
  return damaged_ ? 0 : count;
}

std::string PayloadReader::ReadText() {
  const size_t size = ReadCount();
  std::string text(rest_.substr(0, size));
  rest_.remove_prefix(size);
  return text;
}

std::vector<std::string> PayloadReader::ReadTexts() {
  std::vector<std::string> texts(ReadCount());
  for (std::string& text : texts) text = ReadText();
  return texts;
}

Options PayloadReader::ReadOptions() {
  Options options;
  for (size_t left = ReadCount(); left > 0; --left) {
    std::string key = ReadText();
    options[std::move(key)] = ReadText();
  }
  return options;
}

Value PayloadReader::ReadValue() {
  switch (static_cast<Value::Kind>(ReadInt())) {
    case Value::Kind::kInteger: {
      const Int128 high = ReadInt();
      return Value::Integer(high << 64 | static_cast<uint64_t>(ReadInt()));
    }
    case Value::Kind::kReal:
      return Value::Real(std::bit_cast<double>(ReadInt()));
    case Value::Kind::kText:
      return Value::Text(ReadText());
    case Value::Kind::kList: {
      std::vector<Value> items(ReadCount());
      for (Value& item : items) item = ReadValue();
      return Value::List(std::move(items));
    }
    default:
      return {};
  }
}

Type PayloadReader::ReadType() {
  const Type plain = static_cast<TypeId>(ReadInt());
  if (plain.IsNested()) {
    Schema fields = ReadSchema();
    if (plain.Is(TypeId::kStruct)) return Type::Struct(std::move(fields));
    if (plain.Is(TypeId::kArray) && fields.size() == 1) return Type::Array(fields[0].type, fields[0].nullable);
    if (plain.Is(TypeId::kMap) && fields.size() == 2) {
      return Type::Map(fields[0].type, fields[1].type, fields[1].nullable);
    }
    damaged_ = true;
    return {};
  }
  const bool interval = plain.Is(TypeId::kYearMonthInterval) || plain.Is(TypeId::kDayTimeInterval);
  if (!interval && !plain.Is(TypeId::kDecimal) && !plain.Is(TypeId::kString)) return plain;
  const int first = ReadInt();
  const int second = ReadInt();
  if (interval) return Type::Interval(static_cast<IntervalUnit>(first), static_cast<IntervalUnit>(second));
  if (plain.Is(TypeId::kDecimal)) return Type::Decimal(first, second);
  return first < 0 ? plain : second ? Type::Char(first) : Type::Varchar(first);
}

Schema PayloadReader::ReadSchema() {
  Schema schema(ReadCount());
  for (Field& field : schema) field = {ReadText(), ReadType(), ReadInt() != 0};
  return schema;
}

Status PayloadReader::status() const {
  return damaged_ ? SqlError(kInternalError, "The description of a scan or a write is damaged.") : OkStatus();
}

}  // namespace hearth
