#include "common/sources/files/listing.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/functions/text/dates.h"
#include "common/sources/files/access.h"
#include "common/sources/files/journal.h"
#include "common/sources/files/options.h"
#include "common/sources/strings.h"

namespace hearth {
namespace {

constexpr ErrorClass kPathNotFound{"PATH_NOT_FOUND", "42K03", ErrorKind::kAnalysis};
constexpr ErrorClass kConflictingPartitions{"CONFLICTING_PARTITION_COLUMN_NAMES", "KD009", ErrorKind::kRuntime};
constexpr std::string_view kNullPartition = "__HIVE_DEFAULT_PARTITION__";
constexpr std::string_view kGlobCharacters = "*?[{\\";
constexpr size_t kMaxGlobAlternatives = 100'000;
constexpr size_t kFoldersPerThread = 8;
constexpr size_t kFilesPerThread = 4096;

bool IsHidden(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && !name.contains('=')) || name.ends_with("._COPYING_");
}

// "a{b,c}" becomes "ab" and "ac".
StatusOr<std::vector<std::string>> ExpandBraces(const std::string& glob) {
  std::vector<std::string> pending = {glob}, done;
  for (size_t steps = 0; !pending.empty(); ++steps) {
    if (steps > kMaxGlobAlternatives) return SqlError(kLimitExceeded, "The glob {} has too many alternatives.", glob);
    const std::string pattern = std::move(pending.back());
    pending.pop_back();
    const size_t close = pattern.find('}');
    const size_t open = close == std::string::npos ? close : pattern.rfind('{', close);
    if (open == std::string::npos || (open > 0 && pattern[open - 1] == '\\')) {
      done.push_back(pattern);
      continue;
    }
    const std::string choices = pattern.substr(open + 1, close - open - 1);
    for (const std::string_view choice : absl::StrSplit(choices, ',')) {
      pending.push_back(absl::StrCat(pattern.substr(0, open), choice, pattern.substr(close + 1)));
    }
  }
  return done;
}

bool Matches(const std::string& pattern, std::string_view name) {
  return fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
}

// Leaves out the files that the journals of unfinished writes list. Folders must come to it from the top down.
class JournalFilter {
 public:
  explicit JournalFilter(const FileStore& store) : store_(store) {}

  // A partition's journals lie in its table's folder. That may be closed to one who can read the partition.
  Status LookAbove(std::string_view folder) {
    while (FileNameOf(folder).contains('=')) {
      folder = ParentOf(folder);
      if (!looked_at_.emplace(folder).second) break;
      HEARTH_RETURN_IF_ERROR(ReadJournals(store_.List(std::string(folder)).value_or(std::vector<FileInfo>())));
    }
    return OkStatus();
  }

  Status Apply(std::vector<FileInfo>& folder_entries) {
    HEARTH_RETURN_IF_ERROR(ReadJournals(folder_entries));
    if (!listed_.empty()) std::erase_if(folder_entries, [&](const FileInfo& file) { return Hides(file); });
    return OkStatus();
  }

 private:
  Status ReadJournals(const std::vector<FileInfo>& folder_entries) {
    for (const FileInfo& file : folder_entries) {
      if (!IsJournal(file) || !looked_at_.insert(file.path).second) continue;
      HEARTH_ASSIGN_OR_RETURN(const std::vector<FileInfo> entries, ReadJournal(store_, file.path));
      for (const FileInfo& entry : entries) listed_[entry.path].push_back(entry);
    }
    return OkStatus();
  }

  bool Hides(const FileInfo& file) const {
    const auto found = listed_.find(file.path);
    return found != listed_.end() &&
           std::ranges::any_of(found->second, [&](const FileInfo& entry) { return IsListedAs(file, entry); });
  }

  const FileStore& store_;
  absl::flat_hash_set<std::string> looked_at_;
  absl::flat_hash_map<std::string, std::vector<FileInfo>> listed_;
};

// For a glob without braces.
StatusOr<std::vector<FileInfo>> MatchGlob(const FileStore& store, JournalFilter& filter, std::string_view glob) {
  const std::string_view fixed = FixedPartOf(glob);
  HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> start, store.Find(std::string(fixed)));
  std::vector<FileInfo> matches;
  if (start) matches.push_back(*start);
  if (start && start->is_folder) HEARTH_RETURN_IF_ERROR(filter.LookAbove(start->path));
  for (const std::string_view step : absl::StrSplit(glob.substr(fixed.size()), '/', absl::SkipEmpty())) {
    const std::string pattern(step);
    const bool wants_hidden = IsHidden(step);
    for (const FileInfo& parent : std::exchange(matches, {})) {
      if (!parent.is_folder) continue;
      HEARTH_ASSIGN_OR_RETURN(std::vector<FileInfo> entries, store.List(parent.path));
      HEARTH_RETURN_IF_ERROR(filter.Apply(entries));
      for (FileInfo& entry : entries) {
        const std::string_view name = FileNameOf(entry.path);
        if (Matches(pattern, name) && (wants_hidden || !IsHidden(name))) matches.push_back(std::move(entry));
      }
    }
  }
  return matches;
}

StatusOr<std::vector<FileInfo>> ResolvePath(const FileStore& store, JournalFilter& filter, const std::string& path) {
  HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> exact, store.Find(path));
  if (exact && exact->is_folder) HEARTH_RETURN_IF_ERROR(filter.LookAbove(path));
  if (exact) return std::vector{*exact};
  HEARTH_ASSIGN_OR_RETURN(const std::vector<std::string> globs, ExpandBraces(path));
  std::vector<FileInfo> roots;
  for (const std::string& glob : globs) {
    HEARTH_ASSIGN_OR_RETURN(const std::vector<FileInfo> matches, MatchGlob(store, filter, glob));
    roots.insert(roots.end(), matches.begin(), matches.end());
  }
  if (roots.empty()) return SqlError(kPathNotFound, "Path does not exist: {}.", path);
  std::ranges::sort(roots, {}, &FileInfo::path);
  roots.erase(std::ranges::unique(roots, {}, &FileInfo::path).begin(), roots.end());
  return roots;
}

std::string Escape(std::string_view text) {
  static constexpr std::string_view kSpecial = "\"#%'*/:=?\\\x7f{[]^";
  std::string result;
  for (const unsigned char c : text) {
    result += c < ' ' || kSpecial.contains(c) ? absl::StrFormat("%%%02X", c) : std::string(1, c);
  }
  return result;
}

PartitionPath ParsePartitions(std::string_view relative_folder) {
  PartitionPath partitions;
  for (const std::string_view name : absl::StrSplit(relative_folder, '/')) {
    const size_t equals = name.find('=');
    if (equals == std::string_view::npos || equals == 0) continue;
    const std::string_view text = name.substr(equals + 1);
    partitions.emplace_back(PercentDecode(name.substr(0, equals)),
                            text == kNullPartition ? std::nullopt : std::optional(PercentDecode(text)));
  }
  return partitions;
}

// A worker checks each file that it opens, but does not know which are the master's own.
Status CheckNoneIsPrivate(const std::vector<FileInfo>& files) {
  absl::flat_hash_set<ino_t> suspects;
  for (const std::string& path : PrivatePaths()) {
    if (struct stat own; stat(path.c_str(), &own) == 0) suspects.insert(own.st_ino);
  }
  if (suspects.empty()) return OkStatus();
  return ForEachInParallel(files.size(), kFilesPerThread, [&](size_t i) {
    const std::string& path = files[i].path;
    struct stat file;
    const bool suspect = IsLocalPath(path) && stat(path.c_str(), &file) == 0 && suspects.contains(file.st_ino);
    return suspect ? CheckFileAccess(path) : OkStatus();
  });
}

class Lister {
 public:
  Lister(const Options& options, const absl::TimeZone& zone) : store_(options), options_(options) {
    recursive_ = options_.Flag("recursiveFileLookup");
    name_globs_ = options_.Take(ExpandBraces(options_.Text("pathGlobFilter", "*")));
    if (const auto base = options_.Find("basePath")) base_path_ = options_.Take(NormalizePath(*base));
    after_micros_ = Instant("modifiedAfter", zone).value_or(INT64_MIN);
    before_micros_ = Instant("modifiedBefore", zone).value_or(INT64_MAX);
  }

  StatusOr<Listing> List(const std::vector<std::string>& paths) {
    HEARTH_RETURN_IF_ERROR(options_.status());
    for (const std::string& path : paths) {
      HEARTH_ASSIGN_OR_RETURN(const std::vector<FileInfo> roots, ResolvePath(store_, filter_, path));
      for (const FileInfo& root : roots) HEARTH_RETURN_IF_ERROR(AddRoot(root));
    }
    HEARTH_RETURN_IF_ERROR(CheckNoneIsPrivate(listing_.files));
    HEARTH_RETURN_IF_ERROR(CheckPartitionNames());
    return std::move(listing_);
  }

 private:
  std::optional<int64_t> Instant(std::string_view name, const absl::TimeZone& zone) {
    const std::optional<std::string> text = options_.Find(name);
    const std::optional<int64_t> micros = text ? ParseTimestamp(*text, zone) : std::nullopt;
    if (text && !micros) options_.Refuse(name, "a timestamp such as 2024-01-31T12:00:00");
    return micros;
  }

  Status AddRoot(const FileInfo& root) {
    const std::string_view folder = root.is_folder ? root.path : ParentOf(root.path);
    if (!base_path_.empty() && !JoinPath(folder, ".").starts_with(base_path_ + "/")) {
      return SqlError(kInvalidFileOption, "The path {} is not below `basePath`, {}.", root.path, base_path_);
    }
    const size_t base_length = base_path_.empty() ? folder.size() : base_path_.size();
    if (!root.is_folder) {
      AddFile(root, base_length);
      return OkStatus();
    }
    for (std::vector<std::string> level = {root.path}; !level.empty();) {
      std::vector<std::vector<FileInfo>> contents(level.size());
      HEARTH_RETURN_IF_ERROR(ForEachInParallel(level.size(), kFoldersPerThread, [&](size_t i) -> Status {
        HEARTH_ASSIGN_OR_RETURN(contents[i], store_.List(level[i]));
        return OkStatus();
      }));
      level.clear();
      for (std::vector<FileInfo>& entries : contents) {
        HEARTH_RETURN_IF_ERROR(filter_.Apply(entries));
        for (const FileInfo& entry : entries) {
          if (IsHidden(FileNameOf(entry.path))) continue;
          if (!entry.is_folder) {
            AddFile(entry, base_length);
          } else if (recursive_ || entry.path.find('=', root.path.size()) != std::string::npos) {
            level.push_back(entry.path);
          }
        }
      }
    }
    return OkStatus();
  }

  void AddFile(const FileInfo& file, size_t base_length) {
    const int64_t modified = file.modified_nanos / 1000;
    const auto matches = [&](const std::string& glob) { return Matches(glob, FileNameOf(file.path)); };
    listing_.left_out_empty_files |= file.size == 0;
    if (file.size == 0 || modified <= after_micros_ || modified >= before_micros_) return;
    if (!std::ranges::any_of(name_globs_, matches)) return;
    listing_.files.push_back(file);
    listing_.partitions.push_back(ParsePartitions(recursive_ ? "" : ParentOf(file.path).substr(base_length)));
  }

  Status CheckPartitionNames() const {
    const auto same_name = [](const auto& a, const auto& b) { return absl::EqualsIgnoreCase(a.first, b.first); };
    for (size_t i = 1; i < listing_.files.size(); ++i) {
      if (std::ranges::equal(listing_.partitions[0], listing_.partitions[i], same_name)) continue;
      return SqlError(kConflictingPartitions,
                      "The files {} and {} lie under different partition columns. Set `recursiveFileLookup` to read "
                      "them without those columns, or `pathGlobFilter` to leave some out.",
                      listing_.files[0].path, listing_.files[i].path);
    }
    return OkStatus();
  }

  FileStore store_;
  JournalFilter filter_{store_};
  OptionReader options_;
  bool recursive_;
  std::vector<std::string> name_globs_;
  std::string base_path_;
  int64_t after_micros_;
  int64_t before_micros_;
  Listing listing_;
};

}  // namespace

std::string PartitionFolderName(std::string_view column, const std::optional<std::string>& text) {
  return absl::StrCat(Escape(column), "=", text && !text->empty() ? Escape(*text) : kNullPartition);
}

StatusOr<Listing> ListDataFiles(const std::vector<std::string>& paths, const Options& options,
                                const absl::TimeZone& zone) {
  const std::shared_lock lock(CommitMutex());
  return Lister(options, zone).List(paths);
}

std::string_view FixedPartOf(std::string_view path) {
  const size_t glob = path.find_first_of(kGlobCharacters);
  return glob == std::string_view::npos ? path : ParentOf(path.substr(0, glob));
}

}  // namespace hearth
