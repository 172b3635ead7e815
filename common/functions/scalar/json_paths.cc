#include <cmath>

#include "common/functions/families.h"
#include "common/functions/text/json_document.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/scanner.h"
#include "common/functions/text/values.h"

namespace hearth {
namespace {

using enum JsonKind;

struct Step {
  enum class Kind : uint8_t { kMember, kIndex, kEveryElement } kind;
  std::string name;
  int64_t index = 0;
};

// Nothing for a path that is malformed, which gives NULL.
using Path = std::optional<std::vector<Step>>;

StatusOr<Path> ParsePath(std::string_view text) {
  TextScanner scanner(text);
  if (!scanner.Accept('$')) return Path();
  std::vector<Step> steps;
  while (!scanner.done()) {
    if (scanner.AcceptWord("[*]")) {
      steps.push_back({Step::Kind::kEveryElement});
    } else if (scanner.AcceptWord("['")) {
      steps.push_back({Step::Kind::kMember, std::string(scanner.Take(scanner.rest().find('\'')))});
      if (!scanner.AcceptWord("']")) return Path();
    } else if (scanner.Accept('.')) {
      steps.push_back({Step::Kind::kMember, std::string(scanner.Take(scanner.rest().find_first_of(".[")))});
      if (steps.back().name.empty()) return Path();
    } else {
      std::optional<int64_t> index = scanner.Accept('[') ? scanner.Number(1, 18) : std::nullopt;
      if (!index || !scanner.Accept(']')) return Path();
      steps.push_back({Step::Kind::kIndex, "", *index});
    }
  }
  return Path(std::move(steps));
}

// Without spaces, and with double quotes.
void AppendCompact(JsonValue value, std::string& out) {
  std::string scratch;
  if (value.kind() == kString) return AppendJsonString(value.Text(scratch), out);
  if (value.kind() != kArray && value.kind() != kObject) {
    value.kind() == kReal ? out += DoubleToString(ParseDouble(value.raw()).value_or(NAN)) : out += value.raw();
    return;
  }
  out += value.raw().front();
  std::string_view comma;
  value.ForEachElement([&](JsonValue element) { AppendCompact(element, out += std::exchange(comma, ",")); });
  value.ForEachMember([&](std::string_view name, JsonValue member) {
    AppendJsonString(name, out += std::exchange(comma, ","));
    AppendCompact(member, out += ':');
  });
  out += value.raw().back();
}

// kRaw leaves the quotes off a string; kFlat takes the brackets off arrays.
enum class Style : uint8_t { kRaw, kQuoted, kFlat };

// Appends each match, with a comma after it, and says whether there was one.
bool Follow(JsonValue value, std::span<const Step> steps, Style style, std::string& out);

bool StartsWithEvery(std::span<const Step> steps) {
  return !steps.empty() && steps[0].kind == Step::Kind::kEveryElement;
}

bool FollowEvery(JsonValue array, std::span<const Step> steps, Style style, std::string& out) {
  const bool flattens = StartsWithEvery(steps);
  const Style inner = flattens || style == Style::kFlat ? Style::kFlat : Style::kQuoted;
  std::string matches;
  size_t count = 0;
  array.ForEachElement([&](JsonValue element) { count += Follow(element, steps.subspan(flattens), inner, matches); });
  if (count == 0) return false;
  matches.pop_back();
  const bool bare = count == 1 && !flattens && style != Style::kQuoted;
  absl::StrAppend(&out, bare ? "" : "[", matches, bare ? "," : "],");
  return true;
}

bool Follow(JsonValue value, std::span<const Step> steps, Style style, std::string& out) {
  bool found = false;
  if (steps.empty() && value.kind() == kArray && style == Style::kFlat) {
    value.ForEachElement([&](JsonValue element) { found |= Follow(element, steps, style, out); });
  } else if (steps.empty()) {
    std::string scratch;
    value.kind() == kString&& style == Style::kRaw ? void(out += value.Text(scratch)) : AppendCompact(value, out);
    out += ',';
    found = true;
  } else if (StartsWithEvery(steps)) {
    found = FollowEvery(value, steps.subspan(1), style, out);
  } else if (steps[0].kind == Step::Kind::kMember) {
    value.ForEachMember([&](std::string_view name, JsonValue member) {
      if (!found && name == steps[0].name && member.kind() != kNull)
        found = Follow(member, steps.subspan(1), style, out);
    });
  } else {
    int64_t index = 0;
    if (StartsWithEvery(steps.subspan(1))) style = Style::kQuoted;
    value.ForEachElement([&](JsonValue element) {
      if (index++ == steps[0].index) found = Follow(element, steps.subspan(1), style, out);
    });
  }
  return found;
}

struct PathState {
  JsonDocument document{{.control_characters = true}};
  LastCompiled<Path> paths;
  const Path* path = nullptr;
};

std::optional<std::string_view> GetJsonObject(const Row& row) {
  PathState& state = row.State<PathState>();
  if (!state.path || !row.call().args[1]->is_literal()) state.path = *state.paths.Get(row.Text(1), ParsePath);
  const Path& path = *state.path;
  std::optional<JsonValue> root = path ? state.document.ParseFirst(row.Text(0)) : std::nullopt;
  std::string& text = row.scratch();
  if (!root || !Follow(*root, *path, Style::kRaw, text)) return std::nullopt;
  text.pop_back();
  return text;
}

std::optional<JsonValue> ParseAs(const Row& row, JsonKind kind) {
  std::optional<JsonValue> root = row.State<PathState>().document.ParseFirst(row.Text(0));
  return root && root->kind() == kind ? root : std::nullopt;
}

// For json_tuple, whose keys are not paths.
std::optional<std::string_view> Member(const Row& row) {
  std::optional<JsonValue> object = ParseAs(row, kObject);
  if (!object) return std::nullopt;
  std::string& text = row.scratch();
  object->ForEachMember([&](std::string_view name, JsonValue member) {
    if (name != row.Text(1) || member.kind() == kNull) return;
    text.clear();
    Follow(member, {}, Style::kRaw, text);
  });
  return text.empty() ? std::nullopt : std::optional(std::string_view(text).substr(0, text.size() - 1));
}

std::optional<int32_t> ArrayLength(const Row& row) {
  std::optional<JsonValue> array = ParseAs(row, kArray);
  if (!array) return std::nullopt;
  int32_t length = 0;
  array->ForEachElement([&](JsonValue) { ++length; });
  return length;
}

void ObjectKeys(const Row& row, ColumnBuilder& out) {
  std::optional<JsonValue> object = ParseAs(row, kObject);
  if (!object) return out.AppendNull();
  object->ForEachMember([&](std::string_view name, JsonValue) { out.child(0).AppendText(name); });
  out.CloseNested();
}

StatusOr<ExprPtr> BindInspection(Call& call) {
  if (!call.Is(0, TypeId::kString) && !call.Is(0, TypeId::kVoid)) return call.Mismatch(0, "STRING");
  call.Convert(0, TypeId::kString);
  return call.Make(call.name() == "json_object_keys" ? Type::Array(TypeId::kString) : TypeId::kInt);
}

constexpr Definition kInspection = Takes(Param::kAny).OrNull().BoundBy(BindInspection);

constexpr Builtin kFunctions[] = {
    {"json_member", kInternal.ByRow<Member>()},
    {"get_json_object",
     Takes(Param::kString, Param::kString).ByRow<GetJsonObject>(),
     {"The text at a path.", R"(get_json_object('{"a": [5, 6]}', '$.a[1]'))", "6"}},
    {"json_array_length",
     kInspection.ByRow<ArrayLength>(),
     {"The length of the outermost array.", "json_array_length('[1, [2, 3]]')", "2"}},
    {"json_object_keys",
     kInspection.ByRow<ObjectKeys>(),
     {"The keys of the outermost object.", R"(json_object_keys('{"a": 1, "b": 2}'))", "[a, b]"}},
};

}  // namespace

Family JsonPathFunctions() { return {"Looking into JSON", kFunctions}; }

}  // namespace hearth
