#include "common/wire/codec.h"

#include <bit>

#include "absl/container/flat_hash_map.h"
#include "common/encoding/batch_codec.h"
#include "common/plan/fields.h"
#include "common/plan/plan.h"
#include "common/sources/writer.h"
#include "common/types/cache_report.h"

namespace hearth {
namespace {

// What stands for a pointer. Higher numbers count the objects met before, in the order of their ends.
constexpr size_t kNull = 0;
constexpr size_t kFollows = 1;
constexpr size_t kFirstNumber = 2;

template <typename T>
concept StaysOnMaster = std::is_same_v<T, SourcePtr> || std::is_same_v<T, std::shared_ptr<const Statistics>> ||
                        std::is_same_v<T, std::shared_ptr<const void>>;

class Writer {
 public:
  std::string Finish() { return std::move(bytes_); }

  [[gnu::noinline]] void PutInteger(Int128 value) {
    UInt128 rest = static_cast<UInt128>(value) << 1 ^ static_cast<UInt128>(value >> 127);
    for (; rest >= 0x80; rest >>= 7) bytes_ += static_cast<char>(rest | 0x80);
    bytes_ += static_cast<char>(rest);
  }

  [[gnu::noinline]] void Put(const std::string& text) {
    Put(text.size());
    bytes_ += text;
  }

  void Put(const Type& type) {
    Put(type.id());
    if (type.Is(TypeId::kDecimal)) PutAll(type.precision(), type.scale());
    if (type.Is(TypeId::kString)) PutAll(type.length(), type.is_char());
    if (type.Is(TypeId::kYearMonthInterval) || type.Is(TypeId::kDayTimeInterval)) {
      PutAll(type.start_unit(), type.end_unit());
    }
    if (type.IsNested()) Put(type.fields());
  }

  void Put(const Value& value) {
    Put(value.kind());
    if (value.kind() == Value::Kind::kInteger) PutInteger(value.integer());
    if (value.kind() == Value::Kind::kReal) Put(std::bit_cast<int64_t>(value.real()));
    if (value.kind() == Value::Kind::kText) Put(value.text());
    if (value.kind() == Value::Kind::kList) Put(value.items());
  }

  void Put(const Batch& batch) { Put(SerializeBatch(batch)); }
  void Put(const DistinctSketch& sketch) { Put(std::string(sketch.registers.begin(), sketch.registers.end())); }

  void Put(const std::map<std::string, int64_t>& counts) {
    Put(counts.size());
    for (const auto& [name, count] : counts) PutAll(name, count);
  }

  void Put(const Plan& plan) {
    PutAll(plan.inputs, plan.node.index());
    std::visit([this](const auto& node) { Put(node); }, plan.node);
  }

  void Put(const ExprPtr& expr) { PutPointer(expr.get(), exprs_); }
  void Put(const PlanPtr& plan) { PutPointer(plan.get(), plans_); }

  template <typename T>
  void Put(const T& field) {
    if constexpr (IsScalar<T>) {
      PutInteger(static_cast<int64_t>(field));
    } else if constexpr (IsVector<T>) {
      Put(field.size());
      for (const auto& item : field) Put(item);
    } else if constexpr (IsOptional<T>) {
      Put(field.has_value());
      if (field) Put(*field);
    } else if constexpr (!StaysOnMaster<T>) {
      ForEachField(field, [this](const auto& member) { this->Put(member); });
    }
  }

 private:
  using Numbers = absl::flat_hash_map<const void*, size_t>;

  template <typename T>
  void PutPointer(const T* object, Numbers& numbers) {
    if (!object) return Put(kNull);
    if (const auto found = numbers.find(object); found != numbers.end()) return Put(found->second);
    PutAll(kFollows, *object);
    numbers.emplace(object, kFirstNumber + numbers.size());
  }

  template <typename... Fields>
  void PutAll(const Fields&... fields) {
    (Put(fields), ...);
  }

  std::string bytes_;
  Numbers exprs_;
  Numbers plans_;
};

template <size_t... kIndex>
PlanNode EmptyNode(size_t index, std::index_sequence<kIndex...>) {
  PlanNode node;
  ((index == kIndex ? void(node.emplace<kIndex>()) : void()), ...);
  return node;
}

bool HasRightInputs(const PlanNode& node, const Plans& inputs) {
  if (std::ranges::count(inputs, nullptr) > 0) return false;
  if (std::holds_alternative<Union>(node)) return true;
  const bool leaf = std::holds_alternative<Scan>(node) || std::holds_alternative<CacheScan>(node) ||
                    std::holds_alternative<StageInput>(node) || std::holds_alternative<Values>(node);
  return inputs.size() == (leaf ? 0 : std::holds_alternative<Join>(node) ? 2 : 1);
}

// After a fault it reads only zeros, which ends every loop and recursion.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  Status Finish() {
    if (!rest_.empty()) Fail();
    return status_;
  }

  [[gnu::noinline]] void Get(std::string& text) {
    const size_t size = GetSize();
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }

  void Get(Type& type) {
    const auto id = Take<TypeId>();
    if (id == TypeId::kDecimal) {
      const int precision = Take<int>();
      type = Type::Decimal(precision, Take<int>());
    } else if (id == TypeId::kString) {
      const int length = Take<int>();
      type = Take<bool>() ? Type::Char(length) : Type::Varchar(length);
    } else if (id == TypeId::kYearMonthInterval || id == TypeId::kDayTimeInterval) {
      const auto start = Take<IntervalUnit>();
      type = Type::Interval(start, Take<IntervalUnit>());
    } else {
      type = id < TypeId::kArray ? Type(id) : GetNestedType(id);
    }
  }

  void Get(Value& value) {
    const auto kind = Take<Value::Kind>();
    if (kind == Value::Kind::kInteger) value = Value::Integer(GetInteger());
    if (kind == Value::Kind::kReal) value = Value::Real(std::bit_cast<double>(Take<int64_t>()));
    if (kind == Value::Kind::kText) value = Value::Text(Take<std::string>());
    if (kind == Value::Kind::kList) value = Value::List(Take<std::vector<Value>>());
  }

  void Get(Batch& batch) {
    StatusOr<Batch> read = DeserializeBatch(Take<std::string>());
    if (!read.ok()) return Fail(read.status());
    batch = *std::move(read);
  }

  void Get(DistinctSketch& sketch) {
    const auto registers = Take<std::string>();
    if (registers.size() != sketch.registers.size()) return Fail();
    std::ranges::copy(registers, sketch.registers.begin());
  }

  void Get(std::map<std::string, int64_t>& counts) {
    for (size_t left = GetSize(); left > 0; --left) Get(counts[Take<std::string>()]);
  }

  void Get(ExprPtr& expr) {
    if (!Follows(expr, exprs_)) return;
    auto read = std::make_shared<Expr>();
    Get(*read);
    expr = exprs_.emplace_back(std::move(read));
  }

  void Get(PlanPtr& plan) {
    if (!Follows(plan, plans_)) return;
    auto inputs = Take<Plans>();
    plan = plans_.emplace_back(GetNode(std::move(inputs)));
  }

  template <typename T>
  void Get(T& field) {
    if constexpr (IsScalar<T>) {
      field = static_cast<T>(GetInteger());
    } else if constexpr (IsVector<T>) {
      if (++depth_ > kDeepest) Fail(SqlError(kLimitExceeded, "The plan nests more than {} levels deep.", kDeepest));
      for (size_t left = GetSize(); left > 0 && status_.ok(); --left) Get(field.emplace_back());
      --depth_;
    } else if constexpr (IsOptional<T>) {
      if (Take<bool>()) Get(field.emplace());
    } else if constexpr (!StaysOnMaster<T>) {
      ForEachField(field, [this](auto& member) { this->Get(member); });
    }
  }

 private:
  static constexpr int kDeepest = 8192;

  [[gnu::noinline]] void Fail(const Status& status = SqlError(kInternalError, "A message about a query is damaged.")) {
    status_.Update(status);
    rest_ = {};
  }

  template <typename T>
  T Take() {
    T value{};
    Get(value);
    return value;
  }

  [[gnu::noinline]] Int128 GetInteger() {
    UInt128 bits = 0;
    for (int shift = 0; shift < 128 && !rest_.empty(); shift += 7) {
      const uint8_t byte = rest_.front();
      rest_.remove_prefix(1);
      bits |= UInt128{byte & 0x7Fu} << shift;
      if (byte < 0x80) return static_cast<Int128>(bits >> 1 ^ -(bits & 1));
    }
    Fail();
    return 0;
  }

  // Every item takes at least a byte.
  [[gnu::noinline]] size_t GetSize() {
    const auto size = Take<size_t>();
    if (size <= rest_.size()) return size;
    Fail();
    return 0;
  }

  Type GetNestedType(TypeId id) {
    auto fields = Take<Schema>();
    if (id == TypeId::kStruct) return Type::Struct(std::move(fields));
    if (id == TypeId::kArray && fields.size() == 1) return Type::Array(fields[0].type, fields[0].nullable);
    if (id == TypeId::kMap && fields.size() == 2) return Type::Map(fields[0].type, fields[1].type, fields[1].nullable);
    Fail();
    return {};
  }

  // Apart from Get(PlanPtr), whose frames pile up.
  [[gnu::noinline]] PlanPtr GetNode(Plans inputs) {
    const auto index = Take<size_t>();
    PlanNode node = EmptyNode(index, std::make_index_sequence<std::variant_size_v<PlanNode>>());
    std::visit([this](auto& held) { Get(held); }, node);
    if (node.index() != index || !HasRightInputs(node, inputs)) Fail();
    return status_.ok() ? MakePlan(std::move(node), std::move(inputs)) : nullptr;
  }

  // Otherwise sets `pointer` to what was read earlier, or leaves it null.
  template <typename Pointer>
  bool Follows(Pointer& pointer, const std::vector<Pointer>& earlier) {
    const auto number = Take<size_t>();
    if (number >= kFirstNumber + earlier.size()) {
      Fail();
    } else if (number >= kFirstNumber) {
      pointer = earlier[number - kFirstNumber];
    }
    return number == kFollows;
  }

  std::string_view rest_;
  Status status_;
  int depth_ = 0;
  Exprs exprs_;
  Plans plans_;
};

}  // namespace

template <typename T>
std::string Encode(const T& object) {
  Writer writer;
  writer.Put(object);
  return writer.Finish();
}

template <typename T>
StatusOr<T> Decode(std::string_view bytes) {
  Reader reader(bytes);
  T object;
  reader.Get(object);
  HEARTH_RETURN_IF_ERROR(reader.Finish());
  return object;
}

#define HEARTH_CODEC(T)                  \
  template std::string Encode(const T&); \
  template StatusOr<T> Decode(std::string_view)
HEARTH_CODEC(PlanPtr);
HEARTH_CODEC(ExprPtr);
HEARTH_CODEC(Type);
HEARTH_CODEC(Value);
HEARTH_CODEC(ScanJob);
HEARTH_CODEC(WriteJob);
HEARTH_CODEC(CacheFillReport);

}  // namespace hearth
