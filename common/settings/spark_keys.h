#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.h"
#include "common/types/type.h"

// Spark's settings that are not in settings.def.
namespace hearth {

struct Settings;

// Absent for a key that Hearth does not know.
std::optional<std::string_view> DefaultOfSparkKey(std::string_view key);
// Refuses a value that would change answers in a way that Hearth does not follow.
Status CheckSparkKey(std::string_view key, std::string_view value);
// For EvalContext::switches.
uint64_t SwitchesOf(const Settings& settings);
// The type as which show() and to_csv print values: with STRING for BINARY if spark.sql.binaryOutputStyle is UTF-8.
Type PrintedType(const Type& type, const Settings& settings);
std::string SparkKeysAsMarkdown();

}  // namespace hearth
