#include "common/sources/files/journal.h"

#include "arrow/buffer.h"
#include "arrow/io/interfaces.h"
#include "common/arrow/library.h"
#include "common/sources/payload.h"

namespace hearth {
namespace {

constexpr std::string_view kEnding = ".journal";
constexpr int64_t kFormat = 1;
// S3 tells an object's time in whole seconds, except in listings.
constexpr int64_t kNanosPerSecond = 1'000'000'000;

StatusOr<std::string> ReadWhole(const FileStore& store, const FileInfo& file) {
  HEARTH_ASSIGN_OR_RETURN(const InputFile input, store.Open(file));
  HEARTH_ASSIGN_OR_RETURN(const auto bytes, FromArrow(input->Read(file.size)));
  return bytes->ToString();
}

// Empty if there is none. Its writer, in another process, may replace or remove it meanwhile.
StatusOr<std::string> ReadLatest(const FileStore& store, const std::string& path) {
  StatusOr<std::string> bytes;
  for (int attempt = 0; attempt < 3 && !bytes.ok(); ++attempt) {
    HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> file, store.Find(path));
    bytes = file ? ReadWhole(store, *file) : std::string();
  }
  return bytes;
}

}  // namespace

std::string JournalName(std::string_view write_id) { return absl::StrCat(kWritePrefix, write_id, kEnding); }

bool IsJournal(const FileInfo& file) {
  return file.path.ends_with(kEnding) && !file.is_folder && FileNameOf(file.path).starts_with(kWritePrefix);
}

std::string PackJournal(std::span<const FileInfo> entries, std::string_view folder) {
  PayloadWriter payload;
  payload.AddInt(kFormat).AddInt(entries.size());
  for (const FileInfo& entry : entries) {
    payload.AddText(entry.path.substr(folder.size() + 1)).AddInt(entry.size).AddInt(entry.modified_nanos);
  }
  return payload.Finish();
}

StatusOr<std::vector<FileInfo>> ReadJournal(const FileStore& store, const std::string& path) {
  HEARTH_ASSIGN_OR_RETURN(const std::string bytes, ReadLatest(store, path));
  std::vector<FileInfo> entries;
  if (bytes.empty()) return entries;
  PayloadReader payload(bytes);
  bool sound = payload.ReadInt() == kFormat;
  for (size_t left = payload.ReadCount(); sound && left > 0; --left) {
    const std::string name = payload.ReadText();
    sound = !name.empty() && !absl::StrCat("/", name, "/").contains("/../");
    entries.push_back({JoinPath(ParentOf(path), name), payload.ReadInt(), payload.ReadInt()});
  }
  if (sound && payload.status().ok()) return entries;
  return SqlError(kDataError, "The journal {} is damaged, so it is not known which files beside it count.", path);
}

bool IsListedAs(const FileInfo& file, const FileInfo& entry) {
  return entry.size == kAnySize ||
         (file.size == entry.size && file.modified_nanos / kNanosPerSecond == entry.modified_nanos / kNanosPerSecond);
}

}  // namespace hearth
