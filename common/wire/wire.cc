#include "common/wire/wire.h"

#include "common/sources/writer.h"
#include "common/types/cache_report.h"
#include "common/wire/codec.h"
#include "proto/plan.pb.h"

namespace hearth {

void ToProto(const PlanPtr& plan, proto::Plan* message) { message->set_encoded(Encode(plan)); }
void ToProto(const ExprPtr& expr, proto::Expr* message) { message->set_encoded(Encode(expr)); }
void ToProto(const Type& type, proto::Type* message) { message->set_encoded(Encode(type)); }
void ToProto(const Value& value, proto::Value* message) { message->set_encoded(Encode(value)); }
void ToProto(const ScanJob& job, proto::ScanJob* message) { message->set_encoded(Encode(job)); }
void ToProto(const WriteJob& job, proto::WriteJob* message) { message->set_encoded(Encode(job)); }
void ToProto(const CacheFillReport& report, proto::CacheFillReport* message) { message->set_encoded(Encode(report)); }

void ToProto(const EvalContext& context, proto::EvalContext* message) {
  message->set_time_zone(context.time_zone.name());
  message->set_ansi(context.ansi);
  message->set_now_micros(context.now_micros);
  message->set_switches(context.switches);
}

StatusOr<PlanPtr> FromProto(const proto::Plan& message) { return Decode<PlanPtr>(message.encoded()); }
StatusOr<ExprPtr> FromProto(const proto::Expr& message) { return Decode<ExprPtr>(message.encoded()); }
StatusOr<Type> FromProto(const proto::Type& message) { return Decode<Type>(message.encoded()); }
StatusOr<Value> FromProto(const proto::Value& message) { return Decode<Value>(message.encoded()); }
StatusOr<ScanJob> FromProto(const proto::ScanJob& message) { return Decode<ScanJob>(message.encoded()); }
StatusOr<WriteJob> FromProto(const proto::WriteJob& message) { return Decode<WriteJob>(message.encoded()); }
StatusOr<CacheFillReport> FromProto(const proto::CacheFillReport& message) {
  return Decode<CacheFillReport>(message.encoded());
}

StatusOr<EvalContext> FromProto(const proto::EvalContext& message, const FunctionRegistry& functions) {
  EvalContext context{.functions = &functions,
                      .ansi = message.ansi(),
                      .now_micros = message.now_micros(),
                      .switches = message.switches()};
  if (!absl::LoadTimeZone(message.time_zone(), &context.time_zone)) {
    return SqlError(kInternalError, "This machine does not know the time zone `{}`.", message.time_zone());
  }
  return context;
}

}  // namespace hearth
