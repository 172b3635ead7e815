#include "master/stages/explain.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/plan/print.h"
#include "master/optimizer/estimate.h"

namespace hearth {
namespace {

struct Line {
  std::string name;
  std::string details;
  std::vector<std::string> remarks;
  Attributes output;
  std::vector<Line> inputs;
};

std::string FormatNanos(int64_t nanos) { return absl::StrFormat("%.1f ms", nanos / 1e6); }

std::string DescribePartitioning(const Repartition& how) {
  const int32_t partitions = how.partitions.value_or(0);
  Exprs keys;
  for (const SortKey& key : how.keys) keys.push_back(key.expr);
  switch (how.kind) {
    case Repartition::Kind::kHash:
      return absl::StrCat("hashpartitioning(", PrintExprs(keys), ", ", partitions, ")");
    case Repartition::Kind::kRange:
      return absl::StrCat("rangepartitioning(", PrintSortKeys(how.keys), ", ", partitions, ")");
    case Repartition::Kind::kRoundRobin:
      return absl::StrCat("RoundRobinPartitioning(", partitions, ")");
    case Repartition::Kind::kCoalesce:
      break;
  }
  return absl::StrCat(partitions);
}

Line DescribeOperator(const Plan& plan) {
  if (const auto* scan = plan.As<Scan>()) {
    const std::string limit = scan->limit ? absl::StrCat(", Limit: ", *scan->limit) : "";
    return {"Scan", absl::StrCat(scan->source->Describe(), " ", PrintAttributes(plan.output), " PushedFilters: [",
                                 PrintExprs(scan->filters), "]", limit)};
  }
  if (const auto* scan = plan.As<CacheScan>()) {
    return {"InMemoryTableScan", absl::StrCat(scan->name, scan->name.empty() ? "" : " ", PrintAttributes(plan.output))};
  }
  if (const auto* how = plan.As<Repartition>()) {
    if (how->kind == Repartition::Kind::kCoalesce) return {"Coalesce", DescribePartitioning(*how)};
    return {"Exchange", DescribePartitioning(*how), {"within each task"}};
  }
  if (plan.As<Aggregate>()) return {"HashAggregate", PrintNodeDetails(plan)};
  if (const auto* sort = plan.As<Sort>(); sort && sort->limit) return {"TakeOrdered", PrintNodeDetails(plan)};
  const std::string line = PrintNode(plan);
  return {line.substr(0, line.find(' ')), PrintNodeDetails(plan)};
}

// Turns the stages into one tree of lines.
class TreeBuilder {
 public:
  TreeBuilder(const StageGraph& graph, std::vector<const StageReport*> reports)
      : graph_(graph), reports_(std::move(reports)) {}

  Line Build() { return OfStage(graph_.stages().back()); }

 private:
  Line OfStage(const Stage& stage) {
    if (!drawn_stages_.insert(stage.id).second) return {"ReusedStage", absl::StrCat(stage.id)};
    size_t position = 0;
    return OfNode(stage, std::holds_alternative<ShuffleRows>(stage.output) ? stage.plan->input() : stage.plan,
                  position);
  }

  Line OfNode(const Stage& stage, const PlanPtr& plan, size_t& position) {
    const StageInput* read = plan->As<StageInput>();
    Line line = read ? OfRead(stage, *read) : DescribeOperator(*plan);
    if (!read && !reports_.empty()) line.remarks.push_back(Actuals(stage, *plan, position));
    ++position;
    line.output = plan->output;
    const Shared* shared = plan->As<Shared>();
    if (!shared || drawn_shared_.insert(shared->id).second) {
      for (const PlanPtr& input : plan->inputs) line.inputs.push_back(OfNode(stage, input, position));
    }

    const NodeNote* note = graph_.FindNote(plan);
    if (!note) return line;
    if (!note->name.empty()) line.name = note->name;
    if (!note->name.empty() && read) line.details.clear();
    if (!note->remark.empty()) line.remarks.insert(line.remarks.begin(), note->remark);
    if (note->exchange_above.empty()) return line;
    Line exchange{note->exchange_above, "", {"skipped: all rows are on one worker"}, plan->output};
    exchange.inputs.push_back(std::move(line));
    return exchange;
  }

  Line OfRead(const Stage& stage, const StageInput& read) {
    const Leaf& leaf = *stage.leaves.at(read.input);
    const Stage& source = graph_.stages()[*leaf.stage];
    Line line{"Exchange", "SinglePartition"};
    if (leaf.movement == Movement::kNone) line = {"HeldRows"};
    if (leaf.movement == Movement::kBroadcast) line = {"BroadcastExchange"};
    if (std::holds_alternative<ShuffleRows>(source.output)) {
      line.details = DescribePartitioning(*source.plan->As<Repartition>());
    } else if (leaf.movement == Movement::kShuffle) {
      const int column = std::get<StageRead>(leaf.On(stage.workers[0])).values->column;
      line.details = absl::StrCat("by the workers' ranges of ", PrintExpr(*MakeColumnRef(read.output[column])));
    }
    line.remarks.push_back(absl::StrCat("from stage ", source.id, " on ", CountOf(source.workers.size(), "worker")));
    if (!reports_.empty()) {
      FetchReport total;
      for (const auto& [worker, task] : *reports_[stage.id]) {
        const auto fetched = task.fetched.find(read.input);
        if (fetched == task.fetched.end()) continue;
        total.rows += fetched->second.rows;
        total.remote_bytes += fetched->second.remote_bytes;
      }
      line.remarks.push_back(absl::StrCat("rows=", total.rows, ", sent=", FormatBytes(total.remote_bytes)));
    }
    line.inputs.push_back(OfStage(source));
    return line;
  }

  std::string Actuals(const Stage& stage, const Plan& plan, size_t position) const {
    OperatorReport total;
    for (const auto& [worker, task] : *reports_[stage.id]) {
      if (position >= task.operators.size()) continue;
      const OperatorReport& part = task.operators[position];
      total.rows += part.rows;
      total.bytes += part.bytes;
      total.nanos += part.nanos;
      total.source_bytes += part.source_bytes;
      total.batches_read += part.batches_read;
      total.batches_skipped += part.batches_skipped;
      total.spilled_bytes += part.spilled_bytes;
    }
    // Only EXPLAIN ANALYZE has the workers count bytes.
    const std::string bytes = total.bytes > 0 ? ", bytes=" + FormatBytes(total.bytes) : "";
    std::string text = absl::StrCat("rows=", total.rows, bytes, ", time=", FormatNanos(total.nanos));
    if (total.spilled_bytes > 0) absl::StrAppend(&text, ", spilled=", FormatBytes(total.spilled_bytes));
    if (plan.As<Scan>()) absl::StrAppend(&text, ", source=", FormatBytes(total.source_bytes));
    if (plan.As<CacheScan>()) {
      absl::StrAppend(&text, ", batches read=", total.batches_read, ", batches skipped=", total.batches_skipped);
    }
    return text;
  }

  const StageGraph& graph_;
  const std::vector<const StageReport*> reports_;
  absl::flat_hash_set<int32_t> drawn_stages_;
  absl::flat_hash_set<int64_t> drawn_shared_;
};

void Draw(const Line& line, const std::string& indent, const std::function<std::string(const Line&)>& print,
          std::string& text) {
  absl::StrAppend(&text, print(line), "\n");
  for (const Line& input : line.inputs) {
    const bool last = &input == &line.inputs.back();
    absl::StrAppend(&text, indent, last ? "+- " : ":- ");
    Draw(input, indent + (last ? "   " : ":  "), print, text);
  }
}

std::string DrawInFull(const Line& root) {
  const auto print = [](const Line& line) {
    std::string text = line.details.empty() ? line.name : absl::StrCat(line.name, " ", line.details);
    if (!line.remarks.empty()) absl::StrAppend(&text, " (", absl::StrJoin(line.remarks, "; "), ")");
    return text;
  };
  std::string text;
  Draw(root, "", print, text);
  return text;
}

std::string DescribeTasks(const Stage& stage, const StageReport& report) {
  std::string text = absl::StrCat("Stage ", stage.id, ": ", CountOf(report.size(), "task"), "\n");
  for (const auto& [worker, task] : report) {
    int64_t fetched = 0;
    for (const auto& [input, fetch] : task.fetched) fetched += fetch.rows;
    absl::StrAppend(&text, "  worker ", worker, ": fetched rows=", fetched, ", output rows=", task.rows,
                    ", time=", FormatNanos(task.nanos), "\n");
  }
  return text;
}

std::string DescribeTotals(const StageGraph& graph, const std::vector<const StageReport*>& reports) {
  std::map<Movement, int64_t> moved;
  int64_t source_bytes = 0;
  int64_t spilled_bytes = 0;
  for (const Stage& stage : graph.stages()) {
    for (const auto& [worker, task] : *reports[stage.id]) {
      for (const auto& [input, fetch] : task.fetched) moved[stage.leaves.at(input)->movement] += fetch.remote_bytes;
      for (const OperatorReport& part : task.operators) {
        source_bytes += part.source_bytes;
        spilled_bytes += part.spilled_bytes;
      }
    }
  }
  return absl::StrCat("Source bytes: ", source_bytes, "\nSpilled bytes: ", spilled_bytes,
                      "\nShuffled bytes: ", moved[Movement::kShuffle],
                      "\nBroadcast bytes: ", moved[Movement::kBroadcast],
                      "\nGathered bytes: ", moved[Movement::kGather], "\n");
}

}  // namespace

std::string FormatBytes(double bytes) {
  constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return absl::StrFormat("%.*f %s", unit == 0 ? 0 : 1, bytes, kUnits[unit]);
}

std::string CountOf(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string DescribeExchange(const Repartition& how) { return "Exchange " + DescribePartitioning(how); }

std::string ExplainStages(const StageGraph& graph) { return DrawInFull(TreeBuilder(graph, {}).Build()); }

std::string ExplainFormatted(const StageGraph& graph) {
  int number = 0;
  std::string details;
  const auto print = [&](const Line& line) {
    absl::StrAppend(&details, "\n(", ++number, ") ", line.name, "\nOutput: ", PrintAttributes(line.output), "\n");
    if (!line.details.empty()) absl::StrAppend(&details, "Arguments: ", line.details, "\n");
    if (!line.remarks.empty()) absl::StrAppend(&details, "Notes: ", absl::StrJoin(line.remarks, "; "), "\n");
    return absl::StrCat(line.name, " (", number, ")");
  };
  std::string tree;
  Draw(TreeBuilder(graph, {}).Build(), "", print, tree);
  return absl::StrCat(tree, "\n", details);
}

std::string ExplainMeasured(const StageGraph& graph, const std::vector<const StageReport*>& reports) {
  return DrawInFull(TreeBuilder(graph, reports).Build());
}

std::string ExplainAnalyzed(const StageGraph& graph, const std::vector<const StageReport*>& reports) {
  std::string text = ExplainMeasured(graph, reports) + "\n== Stages ==\n";
  for (const Stage& stage : graph.stages()) text += DescribeTasks(stage, *reports[stage.id]);
  return absl::StrCat(text, "\n== Totals ==\n", DescribeTotals(graph, reports));
}

std::string ExplainCost(const PlanPtr& plan) {
  Estimator estimator;
  absl::flat_hash_map<const Plan*, const Estimate*> estimates;
  VisitFragment(plan, [&](const PlanPtr& node) { estimates[node.get()] = &estimator.Of(node); });
  return PrintPlan(plan, [&](const Plan& node) {
    const Estimate& estimate = *estimates.at(&node);
    return absl::StrFormat("%s, Statistics(sizeInBytes=%s, rowCount=%.0f)", PrintNode(node),
                           FormatBytes(estimate.bytes()), estimate.rows);
  });
}

}  // namespace hearth
