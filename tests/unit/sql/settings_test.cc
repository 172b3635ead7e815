#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "common/settings/session_settings.h"

namespace hearth {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Optional;
using ::testing::Pair;

constexpr std::string_view kShuffle = "spark.sql.shuffle.partitions";

StatusOr<SettingValues> ReadAsFile(std::string_view text) {
  const std::string path = ::testing::TempDir() + absl::StrCat("hearth-settings-", getpid());
  std::ofstream(path) << text;
  StatusOr<SettingValues> values = ReadSettingsFile(path);
  std::filesystem::remove(path);
  return values;
}

TEST(SettingsTest, EveryDefaultIsValid) {
  for (const SettingInfo& setting : SettingTable())
    EXPECT_EQ(CheckSetting(setting.key, setting.default_value), OkStatus());
}

TEST(SettingsTest, TheDocsEndWithTheTable) {
  std::ostringstream page;
  page << std::ifstream(HEARTH_SOURCE_DIR "/docs/settings.md").rdbuf();
  EXPECT_TRUE(page.str().ends_with(SettingsAsMarkdown())) << "docs/settings.md must end with:\n"
                                                          << SettingsAsMarkdown();
}

TEST(SettingsTest, ReadsSizes) {
  EXPECT_EQ(ParseBytes("128MB"), 128 << 20);
  EXPECT_EQ(ParseBytes("2t"), int64_t{2} << 40);
  EXPECT_EQ(ParseBytes("-1b"), -1);
  for (const char* bad : {"", "b", "1.5g", "128 MB", "1bb", "9000000p"})
    EXPECT_EQ(ParseBytes(bad), std::nullopt) << bad;
}

TEST(SettingsTest, WarnsOfSlipsAndNotOfSparksOtherKeys) {
  for (const char* slip : {"spark.sql.shuffle.partitons", "spark.shuffle.partitions", "spark.sql.Shuffle.Partitions"}) {
    EXPECT_THAT(MisspeltKeyWarning(slip), Optional(HasSubstr(kShuffle))) << slip;
  }
  for (const char* key :
       {"spark.sql.cbo.enabled", "spark.sql.files.maxPartitionNum", "spark.ui.enabled", "partitions"}) {
    EXPECT_EQ(MisspeltKeyWarning(key), std::nullopt) << key;
  }
}

TEST(SettingsTest, ReadsAFileOfDefaults) {
  EXPECT_THAT(ReadAsFile("\ufeff# a note\r\n\r\na   1 2\r\nb = x=y\nc:3").value(),
              ElementsAre(Pair("a", "1 2"), Pair("b", "x=y"), Pair("c", "3")));
  EXPECT_THAT(ReadAsFile(absl::StrCat("a 1\n", kShuffle, " many")).status().message(), HasSubstr("line 2"));
  EXPECT_THAT(ReadSettingsFile("/no/such/file").status().message(), HasSubstr("/no/such/file"));
}

TEST(SettingsTest, UnsetGoesBackToTheMastersValue) {
  SessionSettings settings({{std::string(kShuffle), "7"}});
  EXPECT_EQ(settings.Set(kShuffle, "9"), OkStatus());
  EXPECT_EQ(settings.Unset(kShuffle), OkStatus());
  EXPECT_EQ(settings.Snapshot()->shuffle_partitions, 7);
}

TEST(SettingsTest, SubstitutesOnceAndOnlyKnownKeys) {
  const SessionSettings settings({{"a", "${a}"}, {"b", "2"}});
  EXPECT_EQ(settings.Substitute("${a} ${c} ${env:HOME} ${${hivevar:b} ${b"), "${a} ${c} ${env:HOME} ${2 ${b");
}

}  // namespace
}  // namespace hearth
