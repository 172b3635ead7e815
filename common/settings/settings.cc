// Turns the text of settings into values, by the table in settings.def.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "common/functions/text/dates.h"
#include "common/settings/setting_table.h"
#include "common/settings/spark_keys.h"

namespace hearth {
namespace {

constexpr ErrorClass kWrongType{"INVALID_CONF_VALUE.TYPE_MISMATCH", "22022", ErrorKind::kIllegalArgument};
constexpr ErrorClass kOutOfRange{"INVALID_CONF_VALUE.REQUIREMENT", "22022", ErrorKind::kIllegalArgument};
constexpr ErrorClass kNotAChoice{"INVALID_CONF_VALUE.OUT_OF_RANGE_OF_OPTIONS", "22022", ErrorKind::kIllegalArgument};
constexpr ErrorClass kUnknownZone{"INVALID_CONF_VALUE.TIME_ZONE", "22022", ErrorKind::kIllegalArgument};

// What a value must be, beyond being of its type.
struct Check {
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
  std::vector<std::string_view> choices;
  bool time_zone = false;
};

Check Any() { return {}; }
Check AtLeast(int64_t min) { return {.min = min}; }
Check Between(int64_t min, int64_t max) { return {.min = min, .max = max}; }
Check OneOf(std::vector<std::string_view> choices) { return {.choices = std::move(choices)}; }
Check TimeZoneName() { return {.time_zone = true}; }

struct Assignment {
  std::string_view key;
  std::string_view text;
  std::string_view type;  // As settings.def spells it.
  Check check;

  Status Refuse(const ErrorClass& error, std::string_view wanted) const {
    return SqlError(error, "The value '{}' in the config \"{}\" is invalid. It must be {}.", text, key, wanted);
  }
};

std::string FindMachineTimeZone() {
  std::error_code ignored;
  const char* variable = std::getenv("TZ");
  std::string name = variable != nullptr ? std::string(absl::StripPrefix(variable, ":"))
                                         : std::filesystem::read_symlink("/etc/localtime", ignored).string();
  constexpr std::string_view kFolder = "zoneinfo/";
  if (const size_t folder = name.rfind(kFolder); folder != std::string::npos) name.erase(0, folder + kFolder.size());
  return !name.empty() && ParseTimeZone(name).ok() ? name : "UTC";
}

Status Assign(const Assignment& assignment, bool& value) {
  const std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(assignment.text));
  value = text == "true";
  return value || text == "false" ? OkStatus() : assignment.Refuse(kWrongType, "true or false");
}

std::string DescribeRange(const Assignment& assignment) {
  const Check& check = assignment.check;
  std::string wanted = assignment.type == "Bytes" ? "a whole number of bytes, or of k, m or g as in 64m" : "an integer";
  if (check.max != Check().max) return absl::StrCat(wanted, " from ", check.min, " to ", check.max);
  return check.min != Check().min ? absl::StrCat(wanted, ", and at least ", check.min) : wanted;
}

Status AssignTime(const Assignment& assignment, Milliseconds& value) {
  absl::Duration time;
  if (!absl::ParseDuration(absl::StripAsciiWhitespace(assignment.text), &time) || time < absl::ZeroDuration()) {
    return assignment.Refuse(kWrongType, "0, or a time with its unit, as in 500ms, 30s, 5m or 2h");
  }
  value = absl::ToInt64Milliseconds(absl::Ceil(time, absl::Milliseconds(1)));
  return OkStatus();
}

Status Assign(const Assignment& assignment, int64_t& value) {
  if (assignment.type == "Milliseconds") return AssignTime(assignment, value);
  if (assignment.type == "Bytes") {
    const std::optional<Bytes> bytes = ParseBytes(assignment.text);
    if (!bytes) return assignment.Refuse(kWrongType, DescribeRange(assignment));
    value = *bytes;
  } else if (!absl::SimpleAtoi(assignment.text, &value)) {
    return assignment.Refuse(kWrongType, DescribeRange(assignment));
  }
  if (value >= assignment.check.min && value <= assignment.check.max) return OkStatus();
  return assignment.Refuse(kOutOfRange, DescribeRange(assignment));
}

Status Assign(const Assignment& assignment, std::string& value) {
  const Check& check = assignment.check;
  value = check.choices.empty() ? std::string(assignment.text) : absl::AsciiStrToLower(assignment.text);
  if (!check.choices.empty() && !std::ranges::contains(check.choices, value)) {
    return assignment.Refuse(kNotAChoice, absl::StrCat("one of ", absl::StrJoin(check.choices, ", ")));
  }
  if (!check.time_zone) return OkStatus();
  static const std::string kMachineZone = FindMachineTimeZone();
  if (value.empty()) value = kMachineZone;
  if (ParseTimeZone(value).ok()) return OkStatus();
  return assignment.Refuse(kUnknownZone, "a region such as Asia/Tokyo or an offset such as +09:00");
}

Status Apply(std::string_view key, std::string_view text, Settings& settings) {
#define SETTING(type, member, name, default_value, check, doc) \
  if (key == (name)) return Assign({key, text, #type, check}, settings.member);
#include "common/settings/settings.def"
#undef SETTING
  HEARTH_RETURN_IF_ERROR(CheckSparkKey(key, text));
  settings.others[std::string(key)] = text;
  return OkStatus();
}

}  // namespace

Settings::Settings() {
  for (const SettingInfo& setting : SettingTable()) Apply(setting.key, setting.default_value, *this).IgnoreError();
}

std::span<const SettingInfo> SettingTable() {
  static constexpr SettingInfo kTable[] = {
#define SETTING(type, member, name, default_value, check, doc) {name, default_value, doc},
#include "common/settings/settings.def"
#undef SETTING
  };
  return kTable;
}

Status CheckSetting(std::string_view key, std::string_view value) {
  Settings scratch;
  return Apply(key, value, scratch);
}

StatusOr<Settings> ParseSettings(const SettingValues& values) {
  Settings settings;
  for (const auto& [key, value] : values) HEARTH_RETURN_IF_ERROR(Apply(key, value, settings));
  return settings;
}

std::optional<Bytes> ParseBytes(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  std::string_view digits = lower;
  absl::ConsumeSuffix(&digits, "b");
  const size_t unit = digits.empty() ? std::string_view::npos : std::string_view("kmgtp").find(digits.back());
  if (unit != std::string_view::npos) digits.remove_suffix(1);
  const int64_t factor = unit == std::string_view::npos ? 1 : int64_t{1} << (10 * (unit + 1));
  Bytes bytes = 0;
  if (digits.empty() || !absl::ascii_isdigit(digits.back()) || !absl::SimpleAtoi(digits, &bytes) ||
      __builtin_mul_overflow(bytes, factor, &bytes)) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace hearth
