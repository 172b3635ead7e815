#include "common/sources/text/xml_records.h"

namespace hearth {
namespace {

constexpr size_t kNone = std::string_view::npos;

// The length of the tag, comment or other markup that `text` starts with, or kNone if it goes on past the text.
size_t MarkupLength(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> kSections[] = {
      {"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}};
  for (const auto& [open, close] : kSections) {
    if (!text.starts_with(open)) continue;
    const size_t end = text.find(close, open.size());
    return end == kNone ? kNone : end + close.size();
  }
  char quote = 0;
  for (size_t i = 1; i < text.size(); ++i) {
    if (!quote && text[i] == '>') return i + 1;
    if (quote ? text[i] == quote : text[i] == '"' || text[i] == '\'') quote = quote ? '\0' : text[i];
  }
  return kNone;
}

bool StartsWithName(std::string_view text, std::string_view name) {
  return text.starts_with(name) && text.find_first_of(" \t\r\n/>", name.size()) == name.size();
}

class RecordFinder {
 public:
  explicit RecordFinder(std::string_view tag) : tag_(tag) {}

  // The next record that ends within `window`.
  std::optional<std::string_view> Next(std::string_view window) {
    while ((next_ = std::min(window.find('<', next_), window.size())) < window.size()) {
      const size_t length = MarkupLength(window.substr(next_));
      if (length == kNone) break;
      const std::string_view markup = window.substr(next_, length);
      const bool opens = StartsWithName(markup.substr(1), tag_);
      const bool closes = opens ? markup.ends_with("/>") : markup[1] == '/' && StartsWithName(markup.substr(2), tag_);
      if (opens && depth_++ == 0) start_ = next_;
      next_ += length;
      if (closes && depth_ > 0 && --depth_ == 0) return window.substr(start_, next_ - start_);
    }
    return std::nullopt;
  }

  // How many bytes of the window are no longer needed. They are taken to be gone afterwards.
  size_t Release() {
    const size_t done = depth_ > 0 ? std::exchange(start_, 0) : next_;
    next_ -= done;
    return done;
  }

 private:
  const std::string_view tag_;
  size_t next_ = 0;
  size_t start_ = 0;
  size_t depth_ = 0;
};

}  // namespace

StatusOr<int64_t> ForEachXmlRecord(const FileInfo& file, const Options& options, std::string_view tag,
                                   const LineConsumer& consume) {
  HEARTH_ASSIGN_OR_RETURN(TextInput input, TextInput::Open({file, 0, file.size}, options));
  RecordFinder finder(tag);
  while (!input.at_end()) {
    HEARTH_RETURN_IF_ERROR(input.Advance(finder.Release()));
    while (const std::optional<std::string_view> record = finder.Next(input.window())) {
      HEARTH_ASSIGN_OR_RETURN(const bool more, consume(*record, input));
      if (!more) return input.bytes_read();
    }
  }
  if (const std::string_view rest = input.window().substr(finder.Release()); !rest.empty()) {
    HEARTH_RETURN_IF_ERROR(consume(rest, input).status());
  }
  return input.bytes_read();
}

}  // namespace hearth
