#pragma once

#include <mutex>

#include "common/column/hash_index.h"
#include "common/encoding/encoded_column.h"

namespace hearth {

class SymbolTable;

// Keeps the characters of a flat column as they are.
EncodedPtr EncodePlainText(const Column& text, ByteWriter& out);

// Encodes the batches of one text column, which share a dictionary or a symbol table. Thread-safe.
class TextEncoder {
 public:
  // Keeps the values of NULL slots but not the NULLs. The result cannot be decoded before Finish.
  EncodedPtr Encode(const ColumnPtr& column, ByteWriter& out);
  // Returns the size of what the batches share.
  size_t Finish();

 private:
  EncodedPtr TryDictionary(const ColumnPtr& column, ByteWriter& out);
  EncodedPtr TrySymbols(const Column& text, ByteWriter& out);

  std::mutex mutex_;
  StringTable entries_;
  size_t dictionary_rows_ = 0;
  bool dictionary_closed_ = false;
  std::shared_ptr<ColumnPtr> dictionary_ = std::make_shared<ColumnPtr>();
  std::shared_ptr<const SymbolTable> symbols_;
  double trained_ratio_ = 0;
  size_t tables_ = 0;
};

}  // namespace hearth
