#pragma once

#include "common/expr/function.h"
#include "common/plan/plan.h"

namespace hearth {

struct CacheFillReport;
struct ScanJob;
struct WriteJob;

namespace proto {
class CacheFillReport;
class EvalContext;
class Expr;
class Plan;
class ScanJob;
class Type;
class Value;
class WriteJob;
}  // namespace proto

// To and from the messages of proto/plan.proto. Bytes that do not parse give an error.

// An optimized plan. Scan::source and CacheScan::statistics stay behind. An object that is used twice is sent once.
void ToProto(const PlanPtr& plan, proto::Plan* message);
void ToProto(const ExprPtr& expr, proto::Expr* message);
void ToProto(const Type& type, proto::Type* message);
void ToProto(const Value& value, proto::Value* message);
void ToProto(const ScanJob& job, proto::ScanJob* message);
void ToProto(const WriteJob& job, proto::WriteJob* message);
void ToProto(const CacheFillReport& report, proto::CacheFillReport* message);
void ToProto(const EvalContext& context, proto::EvalContext* message);

StatusOr<PlanPtr> FromProto(const proto::Plan& message);
StatusOr<ExprPtr> FromProto(const proto::Expr& message);
StatusOr<Type> FromProto(const proto::Type& message);
StatusOr<Value> FromProto(const proto::Value& message);
StatusOr<ScanJob> FromProto(const proto::ScanJob& message);
StatusOr<WriteJob> FromProto(const proto::WriteJob& message);
StatusOr<CacheFillReport> FromProto(const proto::CacheFillReport& message);
StatusOr<EvalContext> FromProto(const proto::EvalContext& message, const FunctionRegistry& functions);

}  // namespace hearth
