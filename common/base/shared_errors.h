#pragma once

#include "common/base/error.h"

// Error classes that several files raise.
namespace hearth {

inline constexpr ErrorClass kUnknownPartitionField{"PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA", "42000",
                                                   ErrorKind::kAnalysis};
inline constexpr ErrorClass kOnlyPartitionColumns{"ALL_PARTITION_COLUMNS_NOT_ALLOWED", "KD005", ErrorKind::kAnalysis};
inline constexpr ErrorClass kTypeNotStorable{"UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "0A000", ErrorKind::kAnalysis};
inline constexpr ErrorClass kColumnExists{"COLUMN_ALREADY_EXISTS", "42711", ErrorKind::kAnalysis};
inline constexpr ErrorClass kColumnNotInTable{"COLUMN_NOT_DEFINED_IN_TABLE", "42703", ErrorKind::kAnalysis};
inline constexpr ErrorClass kTableExists{"TABLE_OR_VIEW_ALREADY_EXISTS", "42P07", ErrorKind::kAnalysis};
inline constexpr ErrorClass kIllegalParameter{"INVALID_PARAMETER_VALUE", "22023", ErrorKind::kIllegalArgument};
inline constexpr ErrorClass kInvalidPatternParameter{"INVALID_PARAMETER_VALUE.PATTERN", "22023", ErrorKind::kRuntime};
inline constexpr ErrorClass kInvalidTypedLiteral{"INVALID_TYPED_LITERAL", "42604", ErrorKind::kParse};
inline constexpr ErrorClass kIntervalOverflow{"INTERVAL_ARITHMETIC_OVERFLOW.WITHOUT_SUGGESTION", "22015",
                                              ErrorKind::kArithmetic};
inline constexpr ErrorClass kDuplicateCommonTable{"DUPLICATED_CTE_NAMES", "42602", ErrorKind::kParse};

}  // namespace hearth
