#include "common/settings/session_settings.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace hearth {
namespace {

constexpr ErrorClass kStaticSetting{"CANNOT_MODIFY_STATIC_CONFIG", "46110", ErrorKind::kAnalysis};

Status CheckNotStatic(std::string_view key) {
  if (!IsStaticSetting(key)) return OkStatus();
  return SqlError(kStaticSetting, "\"{}\" can be set only when the master starts.", key);
}

std::string_view WithoutNamespace(std::string_view reference) {
  for (const std::string_view prefix : {"spark:", "sparkconf:", "hivevar:", "hiveconf:"}) {
    if (absl::ConsumePrefix(&reference, prefix)) break;
  }
  return reference;
}

}  // namespace

SessionSettings::SessionSettings(SettingValues initial)
    : initial_(std::move(initial)),
      values_(initial_),
      parsed_(std::make_shared<const Settings>(ParseSettings(initial_).value_or(Settings()))) {}

Status SessionSettings::Adopt(SettingValues values) {
  HEARTH_ASSIGN_OR_RETURN(Settings parsed, ParseSettings(values));
  parsed_ = std::make_shared<const Settings>(std::move(parsed));
  values_ = std::move(values);
  return OkStatus();
}

Status SessionSettings::Set(std::string_view key, std::string_view value) {
  HEARTH_RETURN_IF_ERROR(CheckNotStatic(key));
  const std::lock_guard lock(mutex_);
  SettingValues values = values_;
  values[std::string(key)] = value;
  return Adopt(std::move(values));
}

Status SessionSettings::Unset(std::string_view key) {
  HEARTH_RETURN_IF_ERROR(CheckNotStatic(key));
  const std::lock_guard lock(mutex_);
  SettingValues values = values_;
  values.erase(std::string(key));
  if (const auto found = initial_.find(key); found != initial_.end()) values.insert(*found);
  return Adopt(std::move(values));
}

void SessionSettings::UnsetAll() {
  const std::lock_guard lock(mutex_);
  Adopt(initial_).IgnoreError();
}

std::optional<std::string> SessionSettings::Get(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  const auto found = values_.find(key);
  return found != values_.end() ? found->second : DefaultOfSetting(key);
}

SettingValues SessionSettings::Assigned() const {
  const std::lock_guard lock(mutex_);
  return values_;
}

std::shared_ptr<const Settings> SessionSettings::Snapshot() const {
  const std::lock_guard lock(mutex_);
  return parsed_;
}

std::string SessionSettings::Substitute(std::string_view sql) const {
  if (!sql.contains("${") || absl::EqualsIgnoreCase(Get("spark.sql.variable.substitute").value_or(""), "false")) {
    return std::string(sql);
  }
  std::string text;
  for (size_t start = sql.find("${"); start != std::string_view::npos; start = sql.find("${")) {
    const size_t end = std::min(sql.find_first_of("}$", start + 2), sql.size());
    const bool closed = sql.substr(end).starts_with('}');
    const auto value = closed ? Get(WithoutNamespace(sql.substr(start + 2, end - start - 2))) : std::nullopt;
    absl::StrAppend(&text, sql.substr(0, value ? start : end), value.value_or(""));
    sql.remove_prefix(value ? end + 1 : end);
  }
  return text.append(sql);
}

}  // namespace hearth
