#pragma once

#include "common/column/builder.h"
#include "common/sources/files/options.h"
#include "common/sources/text/text_io.h"

namespace hearth {

// What becomes of a CSV or JSON record that does not fit the schema.
struct MalformedPolicy {
  enum Action : uint8_t { kFail, kKeep, kDrop };
  Action action = kFail;
  std::string column_name;
  std::optional<size_t> column;  // Where the schema takes the text of such records.

  static MalformedPolicy From(OptionReader& options, const FileLayout& layout);
};

// `what` says what is wrong, as the end of a sentence.
Status MalformedRecordError(int64_t line, std::string_view what);
// The start of a value, for an error message.
std::string Excerpt(std::string_view text);

// Gathers parsed records into the batches that a scan asks for.
class RecordBatcher {
 public:
  // A column of the schema that is to be parsed.
  struct Slot {
    int field;
    ColumnBuilder builder;
  };

  RecordBatcher(const FileScan& scan, const MalformedPolicy& policy, const BatchConsumer& consume);

  // Each record adds one value to each. They start with those that the scan asks for.
  std::span<Slot> slots() { return slots_; }
  // Ends a record of so many bytes.
  void AddGood(size_t bytes) {
    ++rows_;
    bytes_ += bytes;
  }
  void AddMalformed(std::string_view text);
  bool full() const { return rows_ >= kBatchRows || bytes_ >= kMaxBatchBytes; }
  size_t room() const { return kBatchRows - rows_; }
  // Returns whether more is wanted.
  StatusOr<bool> Flush();
  StatusOr<bool> FlushIfFull() { return full() ? Flush() : true; }

 private:
  const FileScan& scan_;
  const MalformedPolicy& policy_;
  const BatchConsumer& consume_;
  std::vector<Slot> slots_;
  ColumnBuilder malformed_{TypeId::kString};  // Ends at the last malformed record.
  size_t rows_ = 0;
  size_t bytes_ = 0;
};

// ForEachLine, for a `consume` that fills `batcher`, which it flushes in the end.
StatusOr<int64_t> ReadLines(const FilePiece& piece, const Options& options, bool whole, RecordBatcher& batcher,
                            const LineConsumer& consume);

}  // namespace hearth
