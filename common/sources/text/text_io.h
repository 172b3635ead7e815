#pragma once

#include "common/sources/files/file_format.h"

namespace arrow::io {
class InputStream;
}

namespace arrow::util {
class Codec;
}

namespace hearth {

// Text files, whatever their compression and encoding, as UTF-8.

class Transcoder;

// The `lineSep` option. Empty if lines end in the usual ways.
std::string LineSeparator(const Options& options);

// A window that moves over the lines of a piece of a file. As in Hadoop, a piece has the lines that start after its
// first byte and no later than its end.
class TextInput {
 public:
  static StatusOr<TextInput> Open(const FilePiece& piece, const Options& options);
  TextInput(TextInput&&) noexcept;
  ~TextInput();

  // Drops the first `consumed` bytes of the window, and reads on. The window starts empty.
  Status Advance(size_t consumed);
  // Whole lines, followed by Buffer::kPadding readable bytes.
  std::string_view window() const { return {text_.data(), window_size_}; }
  // Whether the window holds all that is left of the piece.
  bool at_end() const { return at_end_; }
  bool ends_file() const { return end_ == piece_.file.size; }
  bool starts_file() const { return piece_.begin == 0; }
  int64_t bytes_read() const { return end_ - begin_; }
  // How many bytes of text come before a place in the window.
  int64_t OffsetOf(const char* position) const { return dropped_ + (position - text_.data()); }
  // Counts from the file's start, which it reads again: for errors only.
  int64_t LineNumberAt(const char* position) const;

 private:
  TextInput(FilePiece piece, const Options& options);
  Status ReadBlock();
  size_t LastLineEnd() const;

  FilePiece piece_;
  const Options& options_;
  std::string separator_;
  int64_t begin_ = 0;  // Of the lines, in the file.
  int64_t end_ = 0;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> stream_;
  std::unique_ptr<Transcoder> transcoder_;
  Array<char> text_;
  size_t window_size_ = 0;
  int64_t dropped_ = 0;
  bool at_end_ = false;
};

// Takes a line without its ending, and returns whether it wants more.
using LineConsumer = std::function<StatusOr<bool>(std::string_view line, const TextInput& input)>;
// With `whole`, all the text counts as one line. Returns the bytes read.
StatusOr<int64_t> ForEachLine(const FilePiece& piece, const Options& options, bool whole, const LineConsumer& consume);

// Appends one row of a batch, without a line ending.
using RowPrinter = std::function<void(const Batch& batch, size_t row, std::string& out)>;

// Checks `compression` and `encoding`, and returns what follows `extension` in a file's name, with it.
StatusOr<std::string> TextFileEnding(std::string_view extension, const Options& options);
// Writes `header`, if there is one, and then a line for each row.
StatusOr<std::unique_ptr<FileWriter>> OpenLineWriter(OutputFile output, const Options& options,
                                                     std::optional<std::string> header, RowPrinter print);

// What the formats that are made of lines have in common.
class LineFormat : public FileFormat {
 public:
  StatusOr<Statistics> Estimate(std::span<const FileInfo> files, const FileLayout& layout) const override;
  bool IsSplittable(const FileInfo& file, const Options& options) const override;
  StatusOr<std::vector<int64_t>> CutPoints(const FilePiece& piece, const Options& options) const override;

 protected:
  // All the files, in pieces for one thread each.
  std::vector<FilePiece> CutFiles(std::span<const FileInfo> files, const Options& options) const;
};

}  // namespace hearth
