#include "client/file_tables.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace hearth::client {
namespace {

namespace fs = std::filesystem;

struct Extension {
  std::string_view suffix;
  std::string_view format;
};
constexpr Extension kExtensions[] = {{".parquet", "parquet"}, {".orc", "orc"},   {".csv", "csv"},
                                     {".tsv", "csv"},         {".json", "json"}, {".jsonl", "json"},
                                     {".ndjson", "json"},     {".txt", "text"}};

const Extension* ExtensionOf(std::string_view path) {
  const std::string lowered = absl::AsciiStrToLower(absl::StripSuffix(path, "/"));
  std::string_view name = lowered;
  for (const std::string_view compression : {".gz", ".bz2", ".zst", ".lz4", ".snappy", ".deflate"}) {
    absl::ConsumeSuffix(&name, compression);
  }
  for (const Extension& extension : kExtensions) {
    if (name.ends_with(extension.suffix)) return &extension;
  }
  return nullptr;
}

const Extension* ExtensionInFolder(const std::string& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name.starts_with('_')) {
      entry.disable_recursion_pending();
    } else if (const Extension* extension = ExtensionOf(name)) {
      return extension;
    }
  }
  return nullptr;
}

}  // namespace

StatusOr<FileTable> ParseFileTable(std::string_view flag) {
  const size_t equals = flag.find('=');
  if (equals == 0 || equals == std::string_view::npos || equals + 1 == flag.size()) {
    return SqlError(kBadArgument, "--table takes NAME=PATH, not {}.", flag);
  }
  FileTable table{std::string(flag.substr(0, equals)), std::string(flag.substr(equals + 1))};
  const bool local = !table.path.contains(":/");
  if (local) table.path = fs::absolute(table.path);

  const Extension* extension = ExtensionOf(table.path);
  if (!extension && local) extension = ExtensionInFolder(table.path);
  if (std::error_code error; !extension && local && !fs::exists(table.path, error)) {
    return SqlError(kBadArgument, "There is no file or folder {}.", table.path);
  }
  if (!extension) {
    return SqlError(kBadArgument, "Cannot tell the format of {}. Use CREATE TEMPORARY VIEW ... USING format.",
                    table.path);
  }
  table.format = extension->format;
  if (table.format == "csv") table.options = {{"header", "true"}, {"inferSchema", "true"}};
  if (extension->suffix == ".tsv") table.options.emplace_back("sep", "\t");
  return table;
}

}  // namespace hearth::client
