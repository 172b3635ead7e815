#pragma once

#include "absl/time/clock.h"
#include "client/connection.h"
#include "client/output.h"
#include "client/progress.h"

namespace hearth::client {

// Shows one statement as it runs: its rows, and on standard error its progress and then its time or its failure.
class StatementDisplay final : public ResultListener {
 public:
  explicit StatementDisplay(OutputFormat format) : format_(format) {}

  Status OnRows(const Schema& schema, const Batch& rows, const absl::TimeZone& zone) override;
  void OnProgress(int64_t done, int64_t total) override;
  Status OnStatementEnd() override;
  void ShowFailure(const Status& error, std::string_view sql);

 private:
  const OutputFormat format_;
  ProgressBar bar_;
  std::string text_;
  // These begin again with each statement.
  absl::Time start_ = absl::Now();
  std::unique_ptr<ResultPrinter> printer_;
  size_t rows_ = 0;
};

Status RunStatement(Connection& connection, std::string_view sql, OutputFormat format);

}  // namespace hearth::client
