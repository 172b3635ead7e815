#include "client/shell.h"

#include <histedit.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cwchar>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/interrupts.h"
#include "client/statement.h"
#include "client/terminal.h"
#include "master/daemon/local_files.h"
#include "master/sql/parser.h"

namespace hearth::client {
namespace {

constexpr int kHistoryEntries = 1000;
constexpr std::string_view kKeywords =
    "ALTER ANALYZE AND BETWEEN CACHE CASE CAST CLEAR COLUMNS COMPUTE CREATE CROSS DATABASE DATABASES DESC DESCRIBE "
    "DISTINCT DROP ELSE END EXCEPT EXISTS EXPLAIN EXTENDED FROM FULL FUNCTIONS GROUP HAVING INNER INSERT INTERSECT "
    "INTERVAL INTO JOIN LATERAL LAZY LEFT LIKE LIMIT NOT NULL OPTIONS ORDER OUTER OVER OVERWRITE PARTITION REFRESH "
    "REPLACE RESET RIGHT SELECT SET SHOW STATISTICS TABLE TABLES TEMPORARY THEN UNCACHE UNION USE USING VALUES VIEW "
    "WHEN WHERE WITH";

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || (c & 0x80); }

// For libedit, whose own reader misses a signal that comes between the prompt and its read.
int ReadCharacter(EditLine*, wchar_t* character) {
  constexpr size_t kInvalid = -1, kUnfinished = -2;
  for (mbstate_t state{}; Interrupts::AwaitInput(STDIN_FILENO);) {
    char byte = 0;
    if (const ssize_t count = read(STDIN_FILENO, &byte, 1); count <= 0) return static_cast<int>(count);
    const size_t outcome = mbrtowc(character, &byte, 1, &state);
    if (outcome == kInvalid) {
      state = {};
    } else if (outcome != kUnfinished) {
      return 1;
    }
  }
  return -1;
}

// One text column of a statement's result. Nothing if it fails.
std::vector<std::string> QueryNames(Connection& connection, std::string_view sql, size_t column) {
  std::vector<std::string> names;
  const auto collect = [&](const Schema&, const Batch& rows) {
    for (size_t row = 0; row < rows.rows; ++row) names.emplace_back(rows.columns[column]->TextAt(row));
    return OkStatus();
  };
  connection.Execute(sql, collect).IgnoreError();
  return names;
}

// Keywords, tables, and the columns of the tables that `statement` mentions.
std::set<std::string> Completions(Connection& connection, std::string_view statement, std::string_view prefix) {
  std::vector<std::string> words = absl::StrSplit(kKeywords, ' ');
  if (!prefix.empty() && absl::ascii_islower(prefix[0])) {
    for (std::string& word : words) absl::AsciiStrToLower(&word);
  }
  for (const std::string& table : QueryNames(connection, "SHOW TABLES", 1)) {
    words.push_back(table);
    if (!absl::StrContainsIgnoreCase(statement, table)) continue;
    words.append_range(QueryNames(connection, "SHOW COLUMNS IN " + ast::QuoteName({table}), 0));
  }
  std::set<std::string> matches;
  for (const std::string& word : words) {
    if (absl::StartsWithIgnoreCase(word, prefix) && std::ranges::all_of(word, IsWordCharacter)) {
      matches.insert(Printable(word));
    }
  }
  return matches;
}

class Shell {
 public:
  Shell(Connection& connection, OutputFormat format)
      : connection_(connection), format_(format), editor_(el_init("hearth", stdin, stderr, stderr)) {
    history(history_, &event_, H_SETSIZE, kHistoryEntries);
    history(history_, &event_, H_SETUNIQUE, 1);
    history(history_, &event_, H_LOAD, history_file_.c_str());
    el_set(editor_, EL_CLIENTDATA, this);
    el_set(editor_, EL_EDITOR, "emacs");
    el_set(editor_, EL_GETCFN, ReadCharacter);
    el_set(editor_, EL_HIST, history, history_);
    el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return Of(editor).pending_.empty() ? "hearth> " : "     -> "; });
    el_set(
        editor_, EL_ADDFN, "complete", "Complete a word", +[](EditLine* editor, int) { return Of(editor).Complete(); });
    el_set(editor_, EL_BIND, "^I", "complete", nullptr);
    el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  }

  ~Shell() {
    el_end(editor_);
    history_end(history_);
  }

  void Run() {
    PrintNote("Hearth " HEARTH_VERSION ". End a statement with ; and leave with Ctrl-D.");
    while (ReadAndRun()) {
    }
  }

 private:
  static Shell& Of(EditLine* editor) {
    void* shell = nullptr;
    el_get(editor, EL_CLIENTDATA, &shell);
    return *static_cast<Shell*>(shell);
  }

  // False when it is time to leave.
  bool ReadAndRun() {
    // Before the prompt shows, or the terminal would echo the first keys and swallow a Ctrl-D. With no terminal to
    // draw on, libedit does not edit, and would never undo this.
    if (isatty(STDERR_FILENO)) el_set(editor_, EL_PREP_TERM, 1);
    int length = 0;
    const char* line = el_gets(editor_, &length);
    if (!line) PrintNote("");
    if (line && !Interrupts::Pending()) {
      const std::string word = absl::AsciiStrToLower(absl::StripSuffix(absl::StripAsciiWhitespace(line), ";"));
      if (pending_.empty() && (word == "exit" || word == "quit")) return false;
      RunFinishedStatements(pending_ + line);
    }
    const int signal = Interrupts::TakeSignal();
    if (signal != 0) pending_.clear();
    return signal == SIGINT || (line && signal == 0);
  }

  void RunFinishedStatements(const std::string& text) {
    const SplitScript split = SplitStatements(text);
    pending_ = split.rest;
    for (const std::string_view statement : split.statements) {
      Remember(absl::StripAsciiWhitespace(statement));
      if (RunStatement(connection_, absl::StripAsciiWhitespace(statement), format_).ok()) continue;
      clearerr(stdout);
      pending_.clear();
      return;
    }
  }

  void Remember(std::string_view statement) {
    if (MayHoldSecret(statement)) return;
    history(history_, &event_, H_ENTER, absl::StrCat(statement, ";").c_str());
    if (MakeStateFolder(DefaultStateFolder()).ok()) history(history_, &event_, H_SAVE, history_file_.c_str());
  }

  unsigned char Complete() {
    const LineInfo& line = *el_line(editor_);
    const char* start = line.cursor;
    while (start > line.buffer && IsWordCharacter(start[-1])) --start;
    const std::string prefix(start, line.cursor);
    // A tab that follows no word is indentation, perhaps pasted.
    if (prefix.empty()) return el_insertstr(editor_, " ") == 0 ? CC_REFRESH : CC_ERROR;
    const std::set<std::string> matches =
        Completions(connection_, pending_ + std::string(line.buffer, line.lastchar), prefix);
    if (matches.empty()) return CC_ERROR;
    if (matches.size() > 1) {
      PrintNote("\n" + absl::StrJoin(matches, "  "));
      return CC_REDISPLAY;
    }
    el_deletestr(editor_, static_cast<int>(mbstowcs(nullptr, prefix.c_str(), 0)));
    el_insertstr(editor_, matches.begin()->c_str());
    return CC_REFRESH;
  }

  Connection& connection_;
  const OutputFormat format_;
  const std::string history_file_ = DefaultStateFolder() + "/history";
  EditLine* const editor_;
  History* const history_ = history_init();
  HistEvent event_{};
  std::string pending_;  // The lines of a statement that has not ended.
};

}  // namespace

void RunShell(Connection& connection, OutputFormat format) {
  setlocale(LC_CTYPE, "C.UTF-8");
  Shell(connection, format).Run();
}

}  // namespace hearth::client
