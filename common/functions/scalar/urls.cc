#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "common/functions/families.h"
#include "common/functions/text/hex.h"
#include "common/functions/text/scanner.h"
#include "common/functions/text/utf8.h"
#include "common/functions/text_loops.h"

namespace hearth {
namespace {

using Part = std::optional<std::string_view>;

constexpr ErrorClass kInvalidUrl{"INVALID_URL", "22P02", ErrorKind::kIllegalArgument};
constexpr ErrorClass kCannotDecode{"CANNOT_DECODE_URL", "22546", ErrorKind::kIllegalArgument};

bool IsAlnumOr(char c, std::string_view others) { return absl::ascii_isalnum(c) || others.contains(c); }
bool IsMadeOf(std::string_view text, std::string_view others) {
  return std::all_of(text.begin(), text.end(), [others](char c) { return IsAlnumOr(c, others); });
}
bool StartsWithEscape(std::string_view text) {
  return text.size() >= 3 && absl::ascii_isxdigit(text[1]) && absl::ascii_isxdigit(text[2]);
}

// The parts that java.net.URI finds.
struct Url {
  Part scheme, authority, user, host, path, query, fragment;
};

// An authority that is no host name with an optional port has neither host nor user.
void SplitAuthority(std::string_view authority, Url& url) {
  const size_t at = authority.find('@');
  TextScanner scanner(authority.substr(at + 1));
  const bool bracketed = scanner.rest().starts_with('[');
  const std::string_view host = scanner.Take(bracketed ? scanner.rest().find(']') + 1 : scanner.rest().find(':'));
  if (scanner.Accept(':')) scanner.Digits();
  if (host.empty() || !scanner.done() || !IsMadeOf(host, bracketed ? "[]:." : ".-")) return;
  url.host = host;
  if (at != authority.npos) url.user = authority.substr(0, at);
}

std::optional<Url> SplitUrl(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const bool allowed = text[i] == '%' ? StartsWithEscape(text.substr(i))
                                        : (text[i] & 0x80) || IsAlnumOr(text[i], "_-!.~'()*,;:$&+=?/[]@#");
    if (!allowed) return std::nullopt;
  }
  Url url;
  if (const size_t mark = text.find('#'); mark != text.npos) {
    url.fragment = text.substr(mark + 1);
    text = text.substr(0, mark);
    if (url.fragment->contains('#')) return std::nullopt;
  }
  if (const size_t colon = text.find_first_of(":/?"); colon != text.npos && text[colon] == ':') {
    url.scheme = text.substr(0, colon);
    if (!absl::ascii_isalpha(text[0]) || !IsMadeOf(*url.scheme, "+-.") || colon + 1 == text.size()) return std::nullopt;
    text.remove_prefix(colon + 1);
    if (!text.starts_with('/')) return url;
  }
  TextScanner scanner(text);
  const std::string_view authority = scanner.AcceptWord("//") ? scanner.Take(scanner.rest().find_first_of("/?")) : "";
  if (!authority.empty()) SplitAuthority(*(url.authority = authority), url);
  url.path = scanner.Take(scanner.rest().find('?'));
  if (scanner.Accept('?')) url.query = scanner.rest();
  return url.path->find_first_of("[]") == text.npos ? std::optional(url) : std::nullopt;
}

Part FindParameter(std::string_view query, std::string_view key) {
  for (const std::string_view pair : absl::StrSplit(query, '&')) {
    if (pair.starts_with(key) && pair.substr(key.size()).starts_with('=')) return pair.substr(key.size() + 1);
  }
  return std::nullopt;
}

StatusOr<Part> ParseUrl(std::string_view text, std::string_view name, std::optional<std::string_view> key) {
  const std::optional<Url> url = SplitUrl(text);
  if (!url)
    return SqlError(kInvalidUrl, "'{}' is not a valid URL. Use try_parse_url to get NULL instead.",
                    MakeValidUtf8(text.substr(0, 200)));
  if (key) return name == "QUERY" && url->query ? FindParameter(*url->query, *key) : Part();
  const Part file = url->query ? std::string_view(url->path->begin(), url->query->end()) : url->path;
  const std::pair<std::string_view, Part> parts[] = {
      {"PROTOCOL", url->scheme}, {"AUTHORITY", url->authority}, {"USERINFO", url->user}, {"HOST", url->host},
      {"PATH", url->path},       {"QUERY", url->query},         {"FILE", file},          {"REF", url->fragment}};
  for (const auto& [known, part] : parts) {
    if (name == known) return part;
  }
  return Part();
}

StatusOr<Kernel> MakeUrlEncodeKernel(const Expr&, const EvalContext&) {
  // For each byte, up to three characters, and then their number.
  std::array<std::array<char, 4>, 256> spellings;
  for (size_t byte = 0; byte < spellings.size(); ++byte) {
    const auto c = static_cast<char>(byte);
    spellings[byte] = IsAlnumOr(c, ".-*_ ") ? std::array<char, 4>{c == ' ' ? '+' : c, 0, 0, 1}
                                            : std::array<char, 4>{'%', kUpperHex[byte >> 4], kUpperHex[byte & 15], 3};
  }
  return [spellings](const KernelInput& input) {
    return MapText(input.args[0], 3, 0, [&spellings](std::string_view text, char* out) {
      for (const uint8_t byte : text) {
        const size_t length = spellings[byte][3];
        std::memcpy(out, spellings[byte].data(), spellings[byte].size());
        out += length;
      }
      return out;
    });
  };
}

StatusOr<std::string> UrlDecode(std::string_view text) {
  std::string result, byte;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      result += text[i] == '+' ? ' ' : text[i];
    } else if (i + 2 < text.size() && absl::HexStringToBytes(text.substr(i + 1, 2), &byte)) {
      result += byte;
      i += 2;
    } else {
      return SqlError(kCannotDecode, "'{}' has a % without two hexadecimal digits.",
                      MakeValidUtf8(text.substr(0, 200)));
    }
  }
  return MakeValidUtf8(result);
}

constexpr Builtin kFunctions[] = {
    {"parse_url",
     Vectorize<ParseUrl>().FailsOnlyInAnsi(),
     {"A part of a URL, or one parameter of its query.", "parse_url('https://example.org/a?k=1', 'QUERY', 'k')", "1"}},
    {"try_parse_url",
     Vectorize<ParseUrl>().Try(),
     {"The same, or NULL if the URL is malformed.", "try_parse_url('a b', 'HOST')", "NULL"}},
    {"url_encode",
     Takes(Param::kString).ByKernel(MakeUrlEncodeKernel),
     {"Encodes text as a web form does.", "url_encode('a b&c')", "a+b%26c"}},
    {"url_decode", Vectorize<UrlDecode>(), {"Decodes such text.", "url_decode('a+b%26c')", "a b&c"}},
    {"try_url_decode",
     Vectorize<UrlDecode>().Try(),
     {"The same, or NULL if it is malformed.", "try_url_decode('%')", "NULL"}},
};

}  // namespace

Family UrlFunctions() { return {"URLs", kFunctions}; }

}  // namespace hearth
