#pragma once

// Rough nanoseconds for one row in the workers' executor.
namespace hearth::optimizer::cost {

inline constexpr double kTest = 0.5;  // Of a simple predicate, or of a join's filter in a scan.
inline constexpr double kColumn = 1;  // To decode a value, or to carry it through a join.
inline constexpr double kBuild = 10;
// For each row that a build side would have without filters from above, which may not reach it on another worker.
inline constexpr double kBuildRisk = 5;
inline constexpr double kDenseProbe = 2;
inline constexpr double kSparseProbe = 7;
inline constexpr double kLoopPair = 3;  // For each pair of rows in a join without keys.
inline constexpr double kSort = 50;

}  // namespace hearth::optimizer::cost
