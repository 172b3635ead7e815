#include "master/sql/parser.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

namespace hearth {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::string Repeat(std::string_view text, int times) {
  std::string repeated;
  while (times-- > 0) repeated += text;
  return repeated;
}

std::string ErrorClassOf(const std::string& sql) {
  const Status status = ParseStatement(sql).status();
  return status.ok() ? "" : DetailsOf(status).name;
}

TEST(ParserTest, KeepsLongChainsFlat) {
  constexpr int kTerms = 50'000;
  EXPECT_EQ(ParseExpression("a IN (0" + Repeat(", -1", kTerms) + ")").value()->args.size(), kTerms + 2);
  EXPECT_EQ(ParseExpression("a" + Repeat(" OR a = 1 AND b + 1 > 2", kTerms)).value()->args.size(), kTerms + 1);
  EXPECT_EQ(ParseQuery("SELECT 0" + Repeat(" UNION ALL SELECT 1", kTerms)).value()->inputs.size(), kTerms + 1);
}

TEST(ParserTest, RefusesEveryWayToAHugeTree) {
  constexpr int kLevels = 20'000;
  const auto nest = [](std::string_view open, std::string_view inside, std::string_view close) {
    return absl::StrCat(Repeat(open, kLevels), inside, Repeat(close, kLevels));
  };
  for (const std::string& sql : {
           "SELECT " + nest("(", "1", ")"),
           "SELECT " + nest("f(", "1", ")"),
           "SELECT " + nest("NOT ", "a", ""),
           "SELECT " + nest("", "a", " + 1"),
           "SELECT " + nest("", "a", "[0]"),
           "SELECT " + nest("CASE WHEN a THEN ", "1", " END"),
           "SELECT " + Repeat("(", 100) + "a" + Repeat(Repeat(" + 1", 100) + ")", 100),
           "SELECT " + Repeat("CASE ", 40) + "a" + Repeat(" WHEN 1 THEN 2 WHEN 2 THEN 1 END", 40),
           "SELECT " + Repeat("f(", 40) + "a" + Repeat(") LIKE ANY ('a', 'b')", 40),
           "SELECT a::" + nest("ARRAY<", "INT", ">"),
           "SELECT /*+ " + nest("", "h", " h") + " */ 1",
           "SELECT * FROM " + nest("", "t", " JOIN t"),
           "SELECT * FROM " + nest("(", "t", ")"),
           "SELECT 1 GROUP BY " + nest("GROUPING SETS (", "a", ")"),
           nest("(", "SELECT 1", ")"),
           nest("SELECT * FROM (", "SELECT 1", ")"),
           nest("WITH t AS (", "SELECT 1", ") SELECT 1"),
           nest("", "SELECT 1", " EXCEPT SELECT 1"),
           nest("EXPLAIN COST ", "SELECT 1", ""),
       }) {
    EXPECT_EQ(ErrorClassOf(sql), "FAILED_TO_PARSE_TOO_COMPLEX") << sql.substr(0, 60);
  }
  EXPECT_EQ(ErrorClassOf("SELECT " + Repeat("f(", 900) + "1" + Repeat(")", 900)), "");
}

TEST(ParserTest, GivesRowsOrAParseErrorForDamagedStatements) {
  const std::string whole[] = {
      "WITH t(a) AS (VALUES (1), (-2.5e3)) SELECT /*+ BROADCAST(u) */ *, sum(a) FILTER (WHERE a IN (SELECT 1)) OVER "
      "(ORDER BY a ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), CASE a WHEN 1 THEN INTERVAL '1-2' YEAR TO MONTH END FROM "
      "t TABLESAMPLE (5 PERCENT) LEFT JOIN u USING (a) LATERAL VIEW explode(x -> '\\u00e9') v AS b GROUP BY CUBE (a)",
      "CREATE TABLE IDENTIFIER('a.b') (a MAP<INT, STRUCT<b: DECIMAL(9, 2)>> DEFAULT NULL) USING csv OPTIONS (k = -1)",
      "INSERT OVERWRITE t PARTITION (a = X'1f', b) SELECT * FROM u PIVOT (max(a) FOR (b, c) IN ((1, 2) AS d)) LIMIT ?",
  };
  std::mt19937 random(1);
  for (const std::string& sql : whole) {
    EXPECT_EQ(ErrorClassOf(sql), "");
    for (int round = 0; round < 3000; ++round) {
      const std::string damaged = sql.substr(0, random() % sql.size()) + sql.substr(random() % sql.size());
      EXPECT_NE(ErrorClassOf(damaged), "INTERNAL_ERROR") << damaged;
    }
  }
}

TEST(ParserTest, CountsPositionsInCharactersAndHidesSecrets) {
  EXPECT_THAT(ParseStatement("SELECT 1,\n  '雪' )").status().message(), HasSubstr("(line 2, pos 6)"));
  const Status status = ParseStatement("CREATE TABLE t USING jdbc OPTIONS (password 'x' hunter2)").status();
  EXPECT_TRUE(!status.ok());
  EXPECT_THAT(status.message(), Not(HasSubstr("hunter2")));
}

TEST(ParserTest, SplitsScriptsOnlyAtBareSemicolons) {
  const SplitScript split = SplitStatements("SELECT ';', `;` /* ; /* ; */ ; */ ; -- ;\n;; SET a=b; SELECT 'open;");
  EXPECT_THAT(split.statements, ElementsAre("SELECT ';', `;`", "SET a=b"));
  EXPECT_EQ(split.rest, "SELECT 'open;");
  EXPECT_EQ(SplitStatements("SELECT 1; -- done").rest, "");
}

TEST(ParserTest, ReadsDataFrameColumnNames) {
  EXPECT_THAT(ParseAttributeName("a b.`c.``d`.e-f").value(), ElementsAre("a b", "c.`d", "e-f"));
  for (const char* bad : {"a.", ".a", "a..b", "`a", "`a`b", "a`b`"}) EXPECT_FALSE(ParseAttributeName(bad).ok()) << bad;
}

}  // namespace
}  // namespace hearth
