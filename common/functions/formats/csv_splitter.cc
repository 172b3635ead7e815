#include "common/functions/formats/csv_splitter.h"

#include <algorithm>
#include <bit>

#include "absl/strings/escaping.h"
#include "common/memory/buffer.h"
#include "hwy/highway.h"

namespace hearth {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kBlockBytes = 64;
constexpr ptrdiff_t kMaxLookahead = 4 << 20;
static_assert(kBlockBytes <= Buffer::kPadding);

// The baseline's 16-byte vectors are enough here, and unlike dispatched ones they can be inlined.
uint64_t MatchBlock(const char* block, const char (&wanted)[3]) {
  const hn::CappedTag<uint8_t, 16> tag;
  uint64_t mask = 0;
  HWY_UNROLL(4)
  for (size_t i = 0; i < kBlockBytes; i += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(block) + i);
    const auto is = [&](char c) { return hn::Eq(bytes, hn::Set(tag, c)); };
    mask |= hn::BitsFromMask(tag, hn::Or(hn::Or(is(wanted[0]), is(wanted[1])), is(wanted[2]))) << i;
  }
  return mask;
}

bool IsBlank(char c) { return static_cast<unsigned char>(c) <= ' '; }

}  // namespace

CsvDialect CsvDialect::From(OptionReader& options) {
  CsvDialect dialect{.quote = options.Character("quote", '"'),
                     .escape = options.Character("escape", '\\'),
                     .comment = options.Character("comment", '\0'),
                     .breaks_in_quotes = options.Flag("multiLine", true),
                     .trim_start = options.Flag("ignoreLeadingWhiteSpace"),
                     .trim_end = options.Flag("ignoreTrailingWhiteSpace")};
  dialect.doubled_quotes = !options.Find("escape") || dialect.escape == dialect.quote;
  if (dialect.escape == dialect.quote) dialect.escape = '\0';
  const std::string_view separator = options.Find("sep") ? "sep" : "delimiter";
  if (!absl::CUnescape(options.Text(separator, ","), &dialect.separator) || dialect.separator.empty() ||
      dialect.separator.find_first_of("\r\n") != std::string::npos) {
    options.Refuse(separator, "one or more characters on one line, with any backslash doubled");
    dialect.separator = ",";
  }
  if (options.Text("lineSep") != "\r\n") dialect.line_end = options.Character("lineSep", '\0');
  if (dialect.line_end && dialect.separator.contains(dialect.line_end)) {
    options.Refuse("lineSep", "a character that is not part of the separator");
    dialect.line_end = '\0';
  }
  return dialect;
}

void CsvSplitter::Scanner::Reset(const char* end) {
  end_ = end;
  block_ = nullptr;
}

[[gnu::always_inline]] inline const char* CsvSplitter::Scanner::Find(const char* from) {
  const size_t offset = reinterpret_cast<uintptr_t>(from) - reinterpret_cast<uintptr_t>(block_);
  if (offset < kBlockBytes) {
    if (const uint64_t ahead = mask_ >> offset) return std::min(from + std::countr_zero(ahead), end_);
    from = block_ + kBlockBytes;
  }
  for (; from < end_; from += kBlockBytes) {
    block_ = from;
    mask_ = MatchBlock(from, wanted_);
    if (mask_ != 0) return std::min(from + std::countr_zero(mask_), end_);
  }
  return end_;
}

CsvSplitter::CsvSplitter(const CsvDialect& dialect)
    : dialect_(dialect),
      scanner_(dialect.separator[0], dialect.line_end ? dialect.line_end : '\n',
               dialect.line_end ? dialect.line_end : '\r') {}

void CsvSplitter::Start(std::string_view text, Rest rest) {
  next_ = text.data();
  end_ = next_ + text.size();
  rest_ = rest;
  scanner_.Reset(end_);
}

std::span<const CsvRecord> CsvSplitter::Split(size_t limit) {
  records_.clear();
  fields_.clear();
  unescaped_.clear();
  while (records_.size() < limit && next_ < end_ && ReadRecord()) {
  }
  return records_;
}

// Returns false, and leaves all as it was, if the record goes on past the window.
bool CsvSplitter::ReadRecord() {
  const char* at = next_;
  if (IsBlank(*at) || *at == dialect_.comment) {
    const char* const content = dialect_.comment && *at == dialect_.comment ? FindLineEnd(at) : SkipBlanks(at);
    if (content == end_ || IsLineEnd(*content)) {
      next_ = SkipLineEnd(content);
      return true;
    }
  }
  CsvRecord record{.first_field = static_cast<uint32_t>(fields_.size())};
  const char quote = dialect_.quote, separator = dialect_.separator[0];
  const size_t separator_size = dialect_.separator.size();
  const bool plain = separator_size == 1 && !dialect_.trim_start && !dialect_.trim_end;
  for (;; at += separator_size) {
    const char* begin = at;
    if (plain && *at != quote) [[likely]] {
      at = scanner_.Find(at);
      fields_.emplace_back(begin, static_cast<uint32_t>(at - begin), false);
    } else if (begin = dialect_.trim_start ? SkipBlanks(at) : at; begin < end_ && quote && *begin == quote) {
      at = ReadQuoted(begin, record);
      if (at == nullptr) {
        fields_.resize(record.first_field);
        return false;
      }
    } else {
      const char* end = at = FindFieldEnd(begin);
      while (dialect_.trim_end && end > begin && IsBlank(end[-1])) --end;
      fields_.emplace_back(begin, static_cast<uint32_t>(end - begin), false);
    }
    if (at == end_ || *at != separator) break;
  }
  record.text = {next_, at};
  record.field_count = fields_.size() - record.first_field;
  records_.push_back(record);
  next_ = SkipLineEnd(at);
  return true;
}

// Returns the end of the field, or null if that lies past the window.
const char* CsvSplitter::ReadQuoted(const char* open, CsvRecord& record) {
  // Spark's reading comes first, and RFC 4180's is for the fields that it does not close.
  char escape = dialect_.escape;
  Closing closing = FindClosing(open + 1, escape, !escape && dialect_.doubled_quotes);
  if (escape && dialect_.doubled_quotes && closing.kind != Closing::kClosed) {
    const bool may_yet_close = dialect_.breaks_in_quotes && rest_ == Rest::kNextWindow && end_ - open < kMaxLookahead;
    if (closing.kind == Closing::kUnclosed && may_yet_close) return nullptr;
    const Closing standard = FindClosing(open + 1, '\0', true);
    if (standard.kind != Closing::kStrayQuote) {
      closing = standard;
      escape = '\0';
    }
  }
  const bool breaks = closing.has_break;
  if (closing.kind == Closing::kClosed && (!breaks || dialect_.breaks_in_quotes)) {
    saw_break_in_quotes_ |= breaks;
    const std::string_view text(open + 1, closing.quote);
    closing.has_escape ? AddUnescaped(text, escape)
                       : fields_.push_back({text.data(), static_cast<uint32_t>(text.size()), true});
    return SkipBlanks(closing.quote + 1);
  }
  if (closing.kind == Closing::kUnclosed && dialect_.breaks_in_quotes && rest_ != Rest::kNothing) return nullptr;
  // As in Spark, a field with a stray quote is taken as it is written.
  const bool stray = closing.kind == Closing::kStrayQuote && !breaks;
  const char* const end = stray ? FindFieldEnd(closing.quote) : FindLineEnd(open);
  record.unclosed_quote = !stray;
  fields_.push_back({open + !stray, static_cast<uint32_t>(end - open - !stray), true});
  return end;
}

CsvSplitter::Closing CsvSplitter::FindClosing(const char* from, char escape, bool doubled) {
  const char quote = dialect_.quote;
  Closing closing{Closing::kUnclosed};
  Scanner marks(quote, escape ? escape : quote, dialect_.line_end ? dialect_.line_end : '\n');
  marks.Reset(end_);
  for (const char* at = marks.Find(from); at < end_; at = marks.Find(at + 1)) {
    const bool has_next = at + 1 < end_;
    if (*at == quote ? doubled && has_next && at[1] == quote
                     : *at == escape && has_next && (at[1] == quote || at[1] == escape)) {
      closing.has_escape = true;
      ++at;
    } else if (*at == quote) {
      const char* const after = SkipBlanks(at + 1);
      closing.kind = after == end_ || IsLineEnd(*after) || IsSeparator(after) ? Closing::kClosed : Closing::kStrayQuote;
      closing.quote = at;
      break;
    } else if (*at != escape) {
      closing.has_break = true;
      if (!dialect_.breaks_in_quotes) break;
    }
  }
  return closing;
}

void CsvSplitter::AddUnescaped(std::string_view text, char escape) {
  const char marker = escape ? escape : dialect_.quote;
  std::string& result = unescaped_.emplace_back();
  result.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    i += text[i] == marker && i + 1 < text.size() && (text[i + 1] == marker || text[i + 1] == dialect_.quote);
    result += text[i];
  }
  fields_.push_back({result.data(), static_cast<uint32_t>(result.size()), true});
}

const char* CsvSplitter::FindFieldEnd(const char* from) {
  const char* at = scanner_.Find(from);
  while (at < end_ && !IsLineEnd(*at) && !IsSeparator(at)) at = scanner_.Find(at + 1);
  return at;
}

const char* CsvSplitter::SkipBlanks(const char* from) const {
  while (from < end_ && IsBlank(*from) && !IsLineEnd(*from) && !IsSeparator(from)) ++from;
  return from;
}

const char* CsvSplitter::SkipLineEnd(const char* at) const {
  if (at == end_) return at;
  return at + 1 + (!dialect_.line_end && at[0] == '\r' && at + 1 < end_ && at[1] == '\n');
}

bool CsvSplitter::IsSeparator(const char* at) const {
  return *at == dialect_.separator[0] &&
         (dialect_.separator.size() == 1 || std::string_view(at, end_).starts_with(dialect_.separator));
}

const char* CsvSplitter::FindLineEnd(const char* from) const {
  while (from < end_ && !IsLineEnd(*from)) ++from;
  return from;
}

}  // namespace hearth
