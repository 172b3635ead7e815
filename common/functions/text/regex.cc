#include "common/functions/text/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/base/shared_errors.h"
#include "common/functions/text/scanner.h"
#include "common/functions/text/utf8.h"

namespace hearth {
namespace {

constexpr ErrorClass kRegexTooCostly{"REGEX_LIMIT_EXCEEDED", "54000", ErrorKind::kRuntime};
constexpr uint32_t kMatchLimit = 100'000'000;
constexpr size_t kStackLimit = 64 << 20;

std::string MessageOf(int code) {
  PCRE2_UCHAR text[256];
  pcre2_get_error_message(code, text, sizeof(text));
  return reinterpret_cast<const char*>(text);
}

// \p{Alpha} and its kin are ASCII classes in Java, and a script or category may start with Is.
std::string TranslateProperty(char letter, std::string_view name) {
  for (const std::string_view posix : {"Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print",
                                       "Blank", "Cntrl", "XDigit", "Space"}) {
    if (name == posix) return absl::StrCat(letter == 'P' ? "[^[:" : "[[:", absl::AsciiStrToLower(name), ":]]");
  }
  return absl::StrCat(letter == 'P' ? "\\P{" : "\\p{", name.starts_with("Is") ? name.substr(2) : name, "}");
}

// Rewrites what PCRE2 would read differently.
std::string TranslateFromJava(std::string_view pattern) {
  std::string result;
  int class_depth = 0;
  for (TextScanner scanner(pattern); !scanner.done();) {
    const std::string_view rest = scanner.rest();
    if (rest.starts_with("\\Q")) {
      result += scanner.Take(std::min(rest.find("\\E"), rest.size()));
    } else if (rest.starts_with("\\u") && rest.size() >= 6) {
      absl::StrAppend(&result, "\\x{", scanner.Take(6).substr(2), "}");
    } else if ((rest.starts_with("\\p{") || rest.starts_with("\\P{")) && rest.contains('}')) {
      result += TranslateProperty(rest[1], rest.substr(3, scanner.Take(rest.find('}') + 1).size() - 4));
    } else if (rest[0] == '\\') {
      result += scanner.Take(2);
      // A hyphen after a class such as \w is no range.
      if (class_depth > 0 && std::string_view("wWdDsS").contains(result.back()) && scanner.Accept('-')) result += "\\-";
    } else {
      const bool is_operator =
          rest.starts_with("||") || rest.starts_with("~~") || rest.starts_with("--") || rest[0] == ':';
      if (class_depth > 0 && is_operator) result += '\\';
      class_depth += (rest[0] == '[') - (rest[0] == ']' && class_depth > 0);
      result += scanner.Take(1);
    }
  }
  return result;
}

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

}  // namespace

struct Regex::Compiled {
  Owned<pcre2_code> code;
  Owned<pcre2_match_data> match{pcre2_match_data_create_from_pattern(code.get(), nullptr), pcre2_match_data_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(32 << 10, kStackLimit, nullptr), pcre2_jit_stack_free};
  PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
  bool has_machine_code = false;
  std::string literal;  // Set if the pattern matches only this, which is found faster without it.
};

std::string Regex::LiteralOf(std::string_view pattern) {
  std::string literal;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const bool escaped = pattern[i] == '\\' && i + 1 < pattern.size() && absl::ascii_ispunct(pattern[i + 1]);
    if (!escaped && std::string_view("\\^$.|?*+()[]{}").contains(pattern[i])) return "";
    literal += pattern[i += escaped];
  }
  return IsValidUtf8(literal) ? literal : "";
}

StatusOr<Regex> Regex::Compile(std::string_view pattern) {
  const std::string source = absl::StrCat("(*ANYCRLF)", TranslateFromJava(pattern));
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                    PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_ALT_EXTENDED_CLASS | PCRE2_NEVER_BACKSLASH_C, &error,
                    &offset, nullptr);
  if (!code)
    return SqlError(kInvalidPatternParameter, "'{}' is not a valid regular expression: {}.", pattern, MessageOf(error));
  Regex regex;
  regex.compiled_.reset(new Compiled{{code, pcre2_code_free}});
  regex.compiled_->literal = LiteralOf(pattern);
  size_t machine_code_bytes = 0;
  if (regex.compiled_->literal.empty()) pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  pcre2_pattern_info(code, PCRE2_INFO_JITSIZE, &machine_code_bytes);
  regex.compiled_->has_machine_code = machine_code_bytes > 0;
  pcre2_match_context* context = regex.compiled_->context.get();
  pcre2_set_match_limit(context, kMatchLimit);
  pcre2_set_heap_limit(context, kStackLimit >> 10);
  pcre2_jit_stack_assign(context, nullptr, regex.compiled_->stack.get());
  return regex;
}

void Regex::Reset(std::string_view text, size_t start) {
  text_ = text.data() ? text : "";
  position_ = start;
}

StatusOr<bool> Regex::Next() {
  if (position_ > text_.size()) return false;
  if (const std::string& literal = compiled_->literal; !literal.empty()) {
    compiled_->bounds[0] = text_.find(literal, position_);
    if (compiled_->bounds[0] == text_.npos) return false;
    position_ = compiled_->bounds[1] = compiled_->bounds[0] + literal.size();
    return true;
  }
  const auto match = compiled_->has_machine_code ? pcre2_jit_match : pcre2_match;
  const int outcome = match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(text_.data()), text_.size(), position_,
                            0, compiled_->match.get(), compiled_->context.get());
  if (outcome == PCRE2_ERROR_NOMATCH) return false;
  if (outcome < 0)
    return SqlError(kRegexTooCostly, "A regular expression backtracks too much ({}). Simplify it.", MessageOf(outcome));
  position_ = match_end();
  if (match_begin() == match_end()) position_ += std::max<size_t>(BytesOfCharacters(text_.substr(position_), 1), 1);
  return true;
}

int Regex::group_count() const { return static_cast<int>(pcre2_get_ovector_count(compiled_->match.get())) - 1; }

int Regex::GroupNamed(const std::string& name) const {
  return pcre2_substring_number_from_name(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(name.c_str()));
}

std::string_view Regex::Group(int index) const {
  const PCRE2_SIZE* bounds = compiled_->bounds + 2 * index;
  return bounds[0] == PCRE2_UNSET ? "" : text_.substr(bounds[0], bounds[1] - bounds[0]);
}

size_t Regex::match_begin() const { return compiled_->bounds[0]; }
size_t Regex::match_end() const { return compiled_->bounds[1]; }

StatusOr<std::vector<std::string_view>> Regex::Split(std::string_view text, int64_t limit) {
  constexpr size_t kUsualParts = 16;
  std::vector<std::string_view> parts;
  parts.reserve(kUsualParts);
  size_t start = 0;
  for (Reset(text); limit <= 0 || parts.size() + 1 < limit;) {
    HEARTH_ASSIGN_OR_RETURN(const bool found, Next());
    if (!found) break;
    if (match_end() == 0) continue;
    parts.push_back(text.substr(start, match_begin() - start));
    start = match_end();
  }
  parts.push_back(text.substr(start));
  return parts;
}

}  // namespace hearth
