// Reading requests, and writing and reading errors.
#include "master/connect/messages.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>
#include <utf8proc.h>

#include "absl/strings/strip.h"
#include "master/connect/errors.h"
#include "proto/connect/service.pb.h"

namespace hearth::connect {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr ErrorClass kCannotParse{"CONNECT_INVALID_PLAN.CANNOT_PARSE", "56K00", ErrorKind::kIllegalArgument};

Status CheckServed(const Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    return SqlError(kUnsupportedFeature, "Hearth does not know field {} of Spark Connect's message {}.",
                    unknown.field(0).number(), message.GetDescriptor()->name());
  }
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (!field->message_type()) continue;
    if (field->message_type() == pb::Unserved::descriptor()) {
      return SqlError(kUnsupportedFeature, "Hearth does not support Spark Connect's `{}`.", field->name());
    }
    if (!field->is_repeated()) {
      HEARTH_RETURN_IF_ERROR(CheckServed(reflection.GetMessage(message, field)));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      HEARTH_RETURN_IF_ERROR(CheckServed(reflection.GetRepeatedMessage(message, field, i)));
    }
  }
  return OkStatus();
}

// Clients choose their exception by the Java class.
std::string_view JavaClass(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kAnalysis:
      return "org.apache.spark.sql.AnalysisException";
    case ErrorKind::kParse:
      return "org.apache.spark.sql.catalyst.parser.ParseException";
    case ErrorKind::kIllegalArgument:
      return "java.lang.IllegalArgumentException";
    case ErrorKind::kArithmetic:
      return "java.lang.ArithmeticException";
    case ErrorKind::kNumberFormat:
      return "java.lang.NumberFormatException";
    case ErrorKind::kDateTime:
      return "java.time.DateTimeException";
    case ErrorKind::kArrayIndex:
      return "java.lang.ArrayIndexOutOfBoundsException";
    case ErrorKind::kNoSuchElement:
      return "org.apache.spark.SparkNoSuchElementException";
    case ErrorKind::kUnsupported:
      return "java.lang.UnsupportedOperationException";
    case ErrorKind::kRuntime:
      return "org.apache.spark.SparkRuntimeException";
    case ErrorKind::kExecution:
      break;
  }
  return "org.apache.spark.SparkException";
}

// Valid UTF-8 that fits in the trailers twice: once with %-escapes, and once in base64.
std::string FitForTrailers(std::string_view text) {
  constexpr size_t kRoom = 6500;
  std::string fitted;
  for (size_t used = 0; !text.empty();) {
    if (used > kRoom) return fitted + "...";
    utf8proc_int32_t code_point = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), text.size(), &code_point);
    const std::string_view character = length > 0 ? text.substr(0, length) : "\uFFFD";
    const bool escaped = code_point < ' ' || code_point > '~' || code_point == '%';
    used += character.size() * (escaped ? 5 : 3);
    fitted += character;
    text.remove_prefix(length > 0 ? length : 1);
  }
  return fitted;
}

}  // namespace

Status ParseMessage(std::string_view bytes, int max_nesting, Message& message) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  input.SetRecursionLimit(max_nesting);
  if (!message.ParseFromCodedStream(&input) || !input.ConsumedEntireMessage()) {
    return SqlError(kCannotParse, "The {} is malformed, or more than {} messages deep.",
                    message.GetDescriptor()->name(), max_nesting);
  }
  return CheckServed(message);
}

WireError EncodeError(const Status& status) {
  ErrorDetails details = DetailsOf(status);
  details.message = FitForTrailers(details.message);
  pb::RpcStatus wire;
  wire.set_code(static_cast<int>(absl::StatusCode::kInternal));
  wire.set_message(FormatError(ToStatus(details)));
  pb::RpcStatus::Detail& detail = *wire.add_details();
  detail.set_type_url("type.googleapis.com/google.rpc.ErrorInfo");
  pb::RpcStatus::ErrorInfo& info = *detail.mutable_value();
  info.set_reason(JavaClass(details.kind));
  info.set_domain("org.apache.spark");
  const auto add = [&](std::string_view key, std::string_view value) {
    pb::Option& entry = *info.add_metadata();
    entry.set_key(key);
    entry.set_value(value);
  };
  add("classes", absl::StrCat("[\"", info.reason(), "\"]"));
  add("errorClass", details.name);
  add("sqlState", details.sql_state);
  return {wire.message(), wire.SerializeAsString()};
}

std::optional<Status> DecodeError(const WireError& error) {
  pb::RpcStatus wire;
  if (!wire.ParseFromString(error.details) || wire.details().empty()) return std::nullopt;
  ErrorDetails details;
  for (const pb::Option& entry : wire.details(0).value().metadata()) {
    if (entry.key() == "errorClass") details.name = entry.value();
    if (entry.key() == "sqlState") details.sql_state = entry.value();
  }
  if (details.name.empty()) return std::nullopt;
  details.message = absl::StripSuffix(absl::StripPrefix(error.message, absl::StrCat("[", details.name, "] ")),
                                      absl::StrCat(" SQLSTATE: ", details.sql_state));
  return ToStatus(details);
}

}  // namespace hearth::connect
