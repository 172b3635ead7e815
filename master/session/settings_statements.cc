#include "master/session/results.h"
#include "master/session/statements.h"

namespace hearth::statements {
namespace {

constexpr std::string_view kKeyAndValue = "key STRING NOT NULL, value STRING NOT NULL";

ResultTable ListAssigned(const SessionSettings& settings) {
  ResultRows rows;
  for (const auto& [key, value] : settings.Assigned()) rows.push_back(TextRow({key, RedactSetting(key, value)}));
  return MakeResult(kKeyAndValue, rows);
}

ResultTable ListWithMeanings(const SessionSettings& settings) {
  ResultRows rows;
  for (const SettingInfo& setting : SettingTable()) {
    rows.push_back(TextRow({setting.key, settings.Get(setting.key).value_or(""), setting.doc, ""}));
  }
  return MakeResult(absl::StrCat(kKeyAndValue, ", meaning STRING NOT NULL, `Since version` STRING NOT NULL"), rows);
}

}  // namespace

StatusOr<ResultTable> Run(const Request& request, const ast::Set& set) {
  SessionSettings& settings = request.session().settings();
  if (!set.key) return set.verbose ? ListWithMeanings(settings) : ListAssigned(settings);
  const std::string& key = *set.key;
  if (set.value) HEARTH_RETURN_IF_ERROR(settings.Set(key, *set.value));
  const std::string value = RedactSetting(key, settings.Get(key).value_or("<undefined>"));
  // A statement has no other way to reach its reader.
  if (const std::optional<std::string> warning = MisspeltKeyWarning(key)) {
    return MakeResult(absl::StrCat(kKeyAndValue, ", warning STRING NOT NULL"), {TextRow({key, value, *warning})});
  }
  return MakeResult(kKeyAndValue, {TextRow({key, value})});
}

Status Run(const Request& request, const ast::Reset& reset) {
  if (reset.key) return request.session().settings().Unset(*reset.key);
  request.session().settings().UnsetAll();
  return OkStatus();
}

}  // namespace hearth::statements
