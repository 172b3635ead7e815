#pragma once

#include <cstdint>

namespace hearth {

// A way in which a setting makes SQL differ from Spark's default. common/settings/spark_keys.cc has their keys.
enum class Switch : uint8_t {
  // These change what a text means.
  kDoubleQuotedIdentifiers,
  kRawStringLiterals,
  kRegexColumnNames,
  kExponentsAreDecimal,
  kHavingIsWhere,
  kSetOperationsInOrder,
  kJoinsBeforeCommas,

  kCharsAreStrings,
  kExactDecimals,
  kSimpleDateFormat,
  kLenientStores,
  kLastMapKeyWins,
  kSizeOfNullIsNull,
  kConcatGivesString,
  kEltGivesString,
  kNoLateralAliases,
  kTextPartitions,
};

inline constexpr uint64_t kParserSwitches = (uint64_t{1} << static_cast<int>(Switch::kCharsAreStrings)) - 1;

}  // namespace hearth
