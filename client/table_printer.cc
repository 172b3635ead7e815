#include "client/table_printer.h"

#include <algorithm>

#include "client/terminal.h"
#include "common/functions/text/values.h"
#include "master/connect/show.h"

namespace hearth::client {
namespace {

using connect::DisplayWidth;
using Widths = std::vector<size_t>;

constexpr size_t kMinWrappedWidth = 12;
constexpr size_t kBorderWidth = 3;

// Narrows the widest columns alike, but none below its minimum. Absent if they cannot fit.
std::optional<Widths> Fit(const Widths& wanted, const Widths& minimum, size_t max_width) {
  Widths widths(wanted.size());
  for (size_t cap = max_width; cap >= kMinWrappedWidth; --cap) {
    size_t total = 1;
    for (size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::min(wanted[i], std::max(cap, minimum[i]));
      total += widths[i] + kBorderWidth;
    }
    if (total <= max_width) return widths;
  }
  return std::nullopt;
}

// The first piece of a result sets the widths. A later piece may change them.
class TablePrinter final : public ResultPrinter {
 public:
  TablePrinter(Schema schema, absl::TimeZone zone, std::optional<size_t> max_width)
      : schema_(std::move(schema)), zone_(zone), max_width_(max_width), unbroken_(schema_.size()) {
    for (const Field& field : schema_) {
      names_.push_back(Printable(field.name));
      wanted_.push_back(DisplayWidth(names_.back()));
    }
  }

  void Append(const Batch& rows, std::string& out) override {
    if (!started_ && IsDocument(rows)) {
      out += Printable(rows.columns[0]->TextAt(0), /*keep_line_breaks=*/true);
      if (!out.ends_with('\n')) out += '\n';
      return;
    }
    const std::vector<std::string> cells = MeasureCells(rows);
    const std::optional<Widths> fitted = max_width_ ? Fit(wanted_, unbroken_, *max_width_) : wanted_;
    if (!fitted) return AppendRecords(cells, out);
    widths_ = *fitted;
    if (!std::exchange(started_, true)) {
      AppendRule(out);
      AppendRow(names_.data(), out);
      AppendRule(out);
    }
    for (size_t row = 0; row < rows.rows; ++row) AppendRow(&cells[row * schema_.size()], out);
    rows_ += rows.rows;
    needs_rule_ |= rows.rows > 0;
  }

  void Finish(std::string& out) override {
    if (std::exchange(needs_rule_, false)) AppendRule(out);
  }

 private:
  // What EXPLAIN and SHOW CREATE TABLE give.
  bool IsDocument(const Batch& rows) const {
    return rows.rows == 1 && schema_.size() == 1 && (names_[0] == "plan" || names_[0] == "createtab_stmt") &&
           schema_[0].type.Is(TypeId::kString) && !rows.columns[0]->IsNull(0) &&
           rows.columns[0]->TextAt(0).contains('\n');
  }

  std::vector<std::string> MeasureCells(const Batch& rows) {
    std::vector<std::string> cells;
    cells.reserve(rows.rows * schema_.size());
    std::string text;
    for (size_t row = 0; row < rows.rows; ++row) {
      for (size_t i = 0; i < schema_.size(); ++i) {
        const Column& column = *rows.columns[i];
        text.clear();
        AppendValueText(column, row, schema_[i].type, zone_, TextStyle::kShow, text);
        const size_t width = DisplayWidth(cells.emplace_back(Printable(text)));
        wanted_[i] = std::max(wanted_[i], width);
        if (column.storage == Storage::kInteger || column.storage == Storage::kReal) {
          unbroken_[i] = std::max(unbroken_[i], width);
        }
      }
    }
    return cells;
  }

  void AppendRule(std::string& out) const {
    for (const size_t width : widths_) (out += '+').append(width + 2, '-');
    out += "+\n";
  }

  // On as many lines as its longest cell needs.
  void AppendRow(const std::string* cells, std::string& out) {
    rest_.assign(cells, cells + schema_.size());
    do {
      for (size_t i = 0; i < schema_.size(); ++i) {
        const std::string_view line = widths_[i] < wanted_[i] ? FirstLine(rest_[i], widths_[i]) : rest_[i];
        rest_[i].remove_prefix(line.size());
        connect::AppendPadded(line, widths_[i], schema_[i].type.IsNumeric(), out += "| ");
        out += ' ';
      }
      out += "|\n";
    } while (!std::ranges::all_of(rest_, &std::string_view::empty));
  }

  void AppendRecords(const std::vector<std::string>& cells, std::string& out) {
    Finish(out);
    started_ = true;
    size_t name_width = 0;
    for (const std::string& name : names_) name_width = std::max(name_width, DisplayWidth(name));
    for (size_t cell = 0; cell < cells.size(); ++cell) {
      const size_t column = cell % schema_.size();
      if (column == 0) absl::StrAppend(&out, "-- row ", ++rows_, " --\n");
      connect::AppendPadded(names_[column], name_width, /*align_right=*/false, out);
      absl::StrAppend(&out, " | ", cells[cell], "\n");
    }
  }

  const Schema schema_;
  const absl::TimeZone zone_;
  const std::optional<size_t> max_width_;
  std::vector<std::string> names_;
  Widths wanted_;
  Widths unbroken_;  // Numbers and dates are never wrapped.
  Widths widths_;
  std::vector<std::string_view> rest_;  // Of each cell of the row that is being printed.
  size_t rows_ = 0;
  bool started_ = false;
  bool needs_rule_ = false;
};

}  // namespace

std::unique_ptr<ResultPrinter> NewTablePrinter(Schema schema, absl::TimeZone zone, std::optional<size_t> max_width) {
  return std::make_unique<TablePrinter>(std::move(schema), zone, max_width);
}

}  // namespace hearth::client
