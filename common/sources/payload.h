#pragma once

#include "common/sources/source.h"

namespace hearth {

// Packs the payload of a job, a split or a receipt.
class PayloadWriter {
 public:
  PayloadWriter& AddInt(int64_t value);
  PayloadWriter& AddText(std::string_view text);
  PayloadWriter& AddTexts(const std::vector<std::string>& texts);
  PayloadWriter& AddOptions(const Options& options);
  PayloadWriter& AddValue(const Value& value);
  PayloadWriter& AddType(const Type& type);
  PayloadWriter& AddSchema(const Schema& schema);
  std::string Finish() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Unpacks in the order of packing. Past damage it yields zeros and empty values, so check status() once at the end.
// The arguments of one call are evaluated in no fixed order: read in separate statements or in braces.
class PayloadReader {
 public:
  // `bytes` must outlive the reader.
  explicit PayloadReader(std::string_view bytes) : rest_(bytes) {}
  int64_t ReadInt();
  // A number of items that follow, which is never more than the bytes that are left.
  size_t ReadCount();
  std::string ReadText();
  std::vector<std::string> ReadTexts();
  Options ReadOptions();
  Value ReadValue();
  Type ReadType();
  Schema ReadSchema();
  Status status() const;

 private:
  std::string_view rest_;
  bool damaged_ = false;
};

}  // namespace hearth
