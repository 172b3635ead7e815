#include "common/sources/text/text_io.h"
#include "common/memory/query_scope.h"

#include <iconv.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "arrow/io/compressed.h"
#include "arrow/util/compression.h"
#include "arrow/util/utf8.h"
#include "common/arrow/library.h"
#include "common/sources/files/options.h"
#include "common/sources/files/schemas.h"

namespace hearth {
namespace {

// The first block is small, as often only a header is wanted. The others fit in a processor's cache.
constexpr size_t kFirstBlockBytes = 32 << 10;
constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kMaxWindowBytes = INT32_MAX;
constexpr int64_t kSplitBytes = 4 << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

constexpr std::string_view kCodecNames[] = {"none", "uncompressed", "gzip", "bzip2", "zstd"};
// The first ones go with the names above. The others are only read.
constexpr std::pair<std::string_view, arrow::Compression::type> kCodecs[] = {
    {"", arrow::Compression::UNCOMPRESSED}, {"", arrow::Compression::UNCOMPRESSED},
    {".gz", arrow::Compression::GZIP},      {".bz2", arrow::Compression::BZ2},
    {".zst", arrow::Compression::ZSTD},     {".zstd", arrow::Compression::ZSTD},
    {".deflate", arrow::Compression::GZIP}, {".lz4", arrow::Compression::LZ4_FRAME},
    {".snappy", arrow::Compression::SNAPPY}};

arrow::Compression::type CompressionOf(std::string_view path) {
  for (const auto& [ending, codec] : kCodecs) {
    if (!ending.empty() && path.ends_with(ending)) return codec;
  }
  return arrow::Compression::UNCOMPRESSED;
}

size_t ChosenCodec(OptionReader& options) {
  return options.Choice(options.Find("compression") ? "compression" : "codec", kCodecNames);
}

// Empty for UTF-8.
std::string EncodingOf(const Options& options) {
  const OptionReader reader(options);
  const std::string name = absl::AsciiStrToUpper(reader.Text("encoding", reader.Text("charset")));
  return name == "UTF-8" || name == "UTF8" ? "" : name;
}

// Just after the first line feed from `offset` on, or `limit` if that comes first.
StatusOr<int64_t> NextLineStart(arrow::io::RandomAccessFile& file, int64_t offset, int64_t limit) {
  char block[4096];
  while (offset < limit) {
    HEARTH_ASSIGN_OR_RETURN(const int64_t count,
                            FromArrow(file.ReadAt(offset, std::min<int64_t>(sizeof block, limit - offset), block)));
    if (count == 0) break;
    const size_t found = std::string_view(block, count).find('\n');
    if (found != std::string_view::npos) return offset + found + 1;
    offset += count;
  }
  return limit;
}

// Cuts the first line, without its ending, off `text`.
std::string_view TakeLine(std::string_view& text, std::string_view separator) {
  // Searching a little at a time keeps this linear where lines end in a carriage return alone.
  constexpr size_t kStep = 1024;
  size_t end = separator.empty() ? std::string_view::npos : text.find(separator);
  for (size_t from = 0; separator.empty() && end == std::string_view::npos && from < text.size(); from += kStep) {
    const std::string_view part = text.substr(from, kStep);
    const size_t feed = part.find('\n');
    const size_t found = std::min(feed, part.substr(0, feed).find('\r'));
    if (found != std::string_view::npos) end = from + found;
  }
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(line.size());
  text.remove_prefix(std::min(text.size(), !separator.empty() ? separator.size() : text.starts_with("\r\n") ? 2 : 1));
  return line;
}

bool IsUtf8(std::string_view text) { return arrow::util::ValidateUTF8(text); }

}  // namespace

class Transcoder {
 public:
  // Null for UTF-8, which needs none.
  static StatusOr<std::unique_ptr<Transcoder>> Open(const Options& options, bool for_reading) {
    const std::string name = EncodingOf(options);
    if (name.empty()) return nullptr;
    const iconv_t handle = for_reading ? iconv_open("UTF-8", name.c_str()) : iconv_open(name.c_str(), "UTF-8");
    if (handle == reinterpret_cast<iconv_t>(-1))
      return SqlError(kInvalidFileOption, "There is no `encoding` '{}'.", name);
    return std::make_unique<Transcoder>(handle, name);
  }
  Transcoder(iconv_t handle, std::string name) : handle_(handle), name_(std::move(name)) {}
  ~Transcoder() { iconv_close(handle_); }

  // Converts `text` from position `from` on. A character that is cut short waits for the next call, if there is one.
  Status Convert(Array<char>& text, size_t from, bool last) {
    constexpr size_t kMaxGrowth = 4;
    waiting_.append(text.data() + from, text.size() - from);
    text.Resize(from + (waiting_.size() + 1) * kMaxGrowth);
    char *in = waiting_.data(), *out = text.data() + from;
    size_t in_left = waiting_.size(), out_left = text.size() - from;
    if (iconv(handle_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1) && (errno != EINVAL || last)) {
      return SqlError(kDataError, "The text has a character that does not exist in the `encoding` {}.", name_);
    }
    waiting_.erase(0, waiting_.size() - in_left);
    text.Resize(text.size() - out_left);
    return OkStatus();
  }

 private:
  const iconv_t handle_;
  const std::string name_;
  std::string waiting_;
};

std::string LineSeparator(const Options& options) { return OptionReader(options).Text("lineSep"); }

TextInput::TextInput(FilePiece piece, const Options& options)
    : piece_(std::move(piece)), options_(options), separator_(LineSeparator(options)) {}
TextInput::TextInput(TextInput&&) noexcept = default;
TextInput::~TextInput() = default;

StatusOr<TextInput> TextInput::Open(const FilePiece& piece, const Options& options) {
  arrow::util::InitializeUTF8();
  TextInput input(piece, options);
  HEARTH_ASSIGN_OR_RETURN(input.transcoder_, Transcoder::Open(options, /*for_reading=*/true));
  HEARTH_ASSIGN_OR_RETURN(const InputFile file, FileStore(options).Open(piece.file));
  if (piece.begin > 0) {
    HEARTH_ASSIGN_OR_RETURN(input.begin_, NextLineStart(*file, piece.begin, std::min(piece.end + 1, piece.file.size)));
  }
  HEARTH_ASSIGN_OR_RETURN(input.end_,
                          input.begin_ > piece.end ? input.begin_ : NextLineStart(*file, piece.end, piece.file.size));
  HEARTH_ASSIGN_OR_RETURN(input.stream_,
                          FromArrow(arrow::io::RandomAccessFile::GetStream(file, input.begin_, input.bytes_read())));
  const arrow::Compression::type compression = CompressionOf(piece.file.path);
  if (compression == arrow::Compression::UNCOMPRESSED) return input;
  HEARTH_ASSIGN_OR_RETURN(input.codec_, FromArrow(arrow::util::Codec::Create(compression)));
  HEARTH_ASSIGN_OR_RETURN(input.stream_, FromArrow(arrow::io::CompressedInputStream::Make(
                                             input.codec_.get(), input.stream_, CountedPool())));
  return input;
}

Status TextInput::Advance(size_t consumed) {
  if (consumed > 0) std::memmove(text_.data(), text_.data() + consumed, text_.size() - consumed);
  text_.Resize(text_.size() - consumed);
  dropped_ += consumed;
  const size_t checked = window_size_ -= consumed;
  while (window_size_ <= checked && !at_end_) {
    HEARTH_RETURN_IF_ERROR(ReadBlock());
    window_size_ = at_end_ ? text_.size() : LastLineEnd();
  }
  std::string_view fresh = window().substr(checked);
  if (IsUtf8(fresh)) return OkStatus();
  std::string_view line = TakeLine(fresh, separator_);
  while (IsUtf8(line) && !fresh.empty()) line = TakeLine(fresh, separator_);
  return SqlError(kDataError, "Line {} is not UTF-8. Name the file's encoding in the option `encoding`.",
                  LineNumberAt(line.data()));
}

Status TextInput::ReadBlock() {
  HEARTH_RETURN_IF_ERROR(QueryScope::Current().Check());
  const size_t held = text_.size();
  const bool first = held == 0 && dropped_ == 0;
  if (held >= kMaxWindowBytes / 2) return SqlError(kDataError, "A record is longer than 1 GB.");
  const bool remote = !IsLocalPath(piece_.file.path);
  const size_t wanted = first ? kFirstBlockBytes : std::max<size_t>(remote ? kSplitBytes : kBlockBytes, held);
  text_.Resize(held + wanted);
  HEARTH_ASSIGN_OR_RETURN(const int64_t count, FromArrow(stream_->Read(wanted, text_.data() + held)));
  text_.Resize(held + count);
  at_end_ = count < wanted;
  if (transcoder_) HEARTH_RETURN_IF_ERROR(transcoder_->Convert(text_, held, at_end_));
  if (first && starts_file() && std::string_view(text_.data(), text_.size()).starts_with(kByteOrderMark)) {
    std::memmove(text_.data(), text_.data() + kByteOrderMark.size(), text_.size() - kByteOrderMark.size());
    text_.Resize(text_.size() - kByteOrderMark.size());
  }
  return OkStatus();
}

size_t TextInput::LastLineEnd() const {
  const std::string_view text(text_.data(), text_.size());
  if (!separator_.empty()) {
    // From the front, as a separator may overlap itself.
    size_t end = 0;
    for (size_t next; (next = text.find(separator_, end)) != std::string_view::npos;) end = next + separator_.size();
    return end;
  }
  // A carriage return at the very end may be the first half of a pair.
  return text.substr(0, text.size() - text.ends_with('\r')).find_last_of("\r\n") + 1;
}

int64_t TextInput::LineNumberAt(const char* position) const {
  int64_t line = 1;
  // The pieces before this one, and then its own start, bypassing the check that may have brought us here.
  for (const bool own : {false, true}) {
    StatusOr<TextInput> again = Open(own ? piece_ : FilePiece{piece_.file, 0, piece_.begin}, options_);
    int64_t left = own ? OffsetOf(position) : starts_file() ? 0 : INT64_MAX;
    while (left > 0 && again.ok() && !again->at_end_ && again->ReadBlock().ok()) {
      const int64_t size = std::min<int64_t>(left, again->text_.size());
      line +=
          std::count(again->text_.begin(), again->text_.begin() + size, separator_.empty() ? '\n' : separator_.back());
      left -= size;
      again->dropped_ += size;
      again->text_.Clear();
    }
  }
  return line;
}

StatusOr<int64_t> ForEachLine(const FilePiece& piece, const Options& options, bool whole, const LineConsumer& consume) {
  HEARTH_ASSIGN_OR_RETURN(TextInput input, TextInput::Open(piece, options));
  const std::string separator = LineSeparator(options);
  for (bool more = true; more && !input.at_end();) {
    HEARTH_RETURN_IF_ERROR(input.Advance(whole ? 0 : input.window().size()));
    if (whole && !input.at_end()) continue;
    for (std::string_view rest = input.window(); more && !rest.empty();) {
      HEARTH_ASSIGN_OR_RETURN(more, consume(whole ? std::exchange(rest, {}) : TakeLine(rest, separator), input));
    }
  }
  return input.bytes_read();
}

namespace {

class LineWriter : public FileWriter {
 public:
  Status Open(OutputFile output, const Options& options, std::optional<std::string> header, RowPrinter print) {
    OptionReader reader(options);
    output_ = std::move(output);
    print_ = std::move(print);
    separator_ = reader.Text("lineSep", "\n");
    if (header) text_ = *header + separator_;
    HEARTH_ASSIGN_OR_RETURN(transcoder_, Transcoder::Open(options, /*for_reading=*/false));
    HEARTH_ASSIGN_OR_RETURN(codec_, FromArrow(arrow::util::Codec::Create(kCodecs[ChosenCodec(reader)].second)));
    if (!codec_) return OkStatus();
    HEARTH_ASSIGN_OR_RETURN(output_,
                            FromArrow(arrow::io::CompressedOutputStream::Make(codec_.get(), output_, CountedPool())));
    return OkStatus();
  }

  Status Write(const Batch& batch) override {
    for (size_t row = 0; row < batch.rows; ++row) {
      print_(batch, row, text_);
      text_ += separator_;
      if (text_.size() >= kBlockBytes) HEARTH_RETURN_IF_ERROR(Flush());
    }
    return OkStatus();
  }

  Status Finish() override {
    HEARTH_RETURN_IF_ERROR(Flush());
    return FromArrow(output_->Close());
  }

 private:
  Status Flush() {
    Array<char> converted;
    std::string_view bytes = text_;
    if (transcoder_) {
      converted.Append(text_.data(), text_.size());
      HEARTH_RETURN_IF_ERROR(transcoder_->Convert(converted, 0, /*last=*/true));
      bytes = {converted.data(), converted.size()};
    }
    HEARTH_RETURN_IF_ERROR(FromArrow(output_->Write(bytes)));
    text_.clear();
    return OkStatus();
  }

  std::unique_ptr<arrow::util::Codec> codec_;
  OutputFile output_;
  std::unique_ptr<Transcoder> transcoder_;
  RowPrinter print_;
  std::string separator_;
  std::string text_;
};

}  // namespace

StatusOr<std::string> TextFileEnding(std::string_view extension, const Options& options) {
  OptionReader reader(options);
  const size_t codec = ChosenCodec(reader);
  const std::string chosen = reader.Text("extension", extension);
  if (chosen.empty() || !std::ranges::all_of(chosen, absl::ascii_isalpha)) reader.Refuse("extension", "a few letters");
  if (reader.Text("lineSep", "\n").empty()) reader.Refuse("lineSep", "at least one character");
  HEARTH_RETURN_IF_ERROR(reader.status());
  HEARTH_RETURN_IF_ERROR(Transcoder::Open(options, /*for_reading=*/false).status());
  return absl::StrCat(".", chosen, kCodecs[codec].first);
}

StatusOr<std::unique_ptr<FileWriter>> OpenLineWriter(OutputFile output, const Options& options,
                                                     std::optional<std::string> header, RowPrinter print) {
  auto writer = std::make_unique<LineWriter>();
  HEARTH_RETURN_IF_ERROR(writer->Open(std::move(output), options, std::move(header), std::move(print)));
  return writer;
}

StatusOr<Statistics> LineFormat::Estimate(std::span<const FileInfo> files, const FileLayout& layout) const {
  constexpr double kTypicalCompression = 5;
  if (files.empty()) return Statistics{.rows = 0, .exact_rows = true};
  HEARTH_ASSIGN_OR_RETURN(TextInput input, TextInput::Open({files[0], 0, files[0].size}, layout.options));
  HEARTH_RETURN_IF_ERROR(input.Advance(0));
  const double line_bytes =
      (input.window().size() + 1.0) / std::max<size_t>(std::ranges::count(input.window(), '\n'), 1);
  Statistics result{.rows = 0};
  for (const FileInfo& file : files) {
    const bool compressed = CompressionOf(file.path) != arrow::Compression::UNCOMPRESSED;
    *result.rows += std::max(1.0, file.size * (compressed ? kTypicalCompression : 1) / line_bytes);
  }
  // Text shares what the other columns leave of a line.
  const auto varies = [](const Field& field) { return field.type.storage() >= Storage::kText; };
  const double text_columns = std::ranges::count_if(layout.schema, varies);
  const double spare_bytes = line_bytes - (layout.schema.size() - text_columns) * sizeof(int64_t);
  for (const Field& field : layout.schema) {
    result.columns.push_back(
        {.average_bytes = varies(field) ? std::max(spare_bytes / text_columns, 0.0) + 4 : TypicalBytes(field.type)});
  }
  return result;
}

bool LineFormat::IsSplittable(const FileInfo& file, const Options& options) const {
  OptionReader reader(options);
  const std::string encoding = EncodingOf(options);
  const std::string separator = LineSeparator(options);
  const bool keeps_ascii = encoding.empty() || encoding.starts_with("ISO-8859") || encoding.starts_with("WINDOWS-125");
  return keeps_ascii && (separator.empty() || separator == "\n") && !reader.Flag("multiLine") &&
         !reader.Flag("wholetext") && !reader.Find("skipRows") &&
         CompressionOf(file.path) == arrow::Compression::UNCOMPRESSED;
}

StatusOr<std::vector<int64_t>> LineFormat::CutPoints(const FilePiece& piece, const Options&) const {
  std::vector<int64_t> cuts;
  for (int64_t cut = piece.begin + kSplitBytes; cut + kMinSplitBytes < piece.end; cut += kSplitBytes)
    cuts.push_back(cut);
  return cuts;
}

std::vector<FilePiece> LineFormat::CutFiles(std::span<const FileInfo> files, const Options& options) const {
  std::vector<FilePiece> pieces;
  for (const FileInfo& file : files) {
    pieces.push_back({file, 0, file.size});
    if (!IsSplittable(file, options)) continue;
    for (const int64_t cut : CutPoints(pieces.back(), options).value_or(std::vector<int64_t>())) {
      pieces.back().end = cut;
      pieces.push_back({file, cut, file.size});
    }
  }
  return pieces;
}

}  // namespace hearth
