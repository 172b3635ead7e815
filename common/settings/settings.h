#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace hearth {

// A size, which users may write with Spark's suffixes.
using Bytes = int64_t;
// A time, which users write with a unit.
using Milliseconds = int64_t;

// The values in force for one query.
struct Settings {
  // With the defaults.
  Settings();

#define SETTING(type, member, name, default_value, check, doc) type member;
#include "common/settings/settings.def"
#undef SETTING

  // Keys that are not in the table, such as spark.hadoop.fs.s3a.endpoint.
  std::map<std::string, std::string, std::less<>> others;
};

}  // namespace hearth
