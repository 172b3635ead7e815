#include "master/engine/run_recorder.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/time/clock.h"
#include "common/sources/files/scan.h"
#include "master/history/redaction.h"
#include "master/stages/explain.h"

namespace hearth {
namespace {

// These bound the size of one record.
constexpr size_t kMaxRuns = 16;
constexpr size_t kMaxStages = 256;
constexpr size_t kMaxScans = 256;
constexpr size_t kMaxPlanBytes = 32 << 10;
constexpr size_t kMaxDescriptionBytes = 300;

std::string_view OutputName(const StageOutput& output) {
  if (std::holds_alternative<ShuffleRows>(output)) return "shuffle";
  if (std::holds_alternative<ReturnRows>(output)) return "result";
  if (std::holds_alternative<CacheRows>(output)) return "cache";
  return std::holds_alternative<WriteJob>(output) ? "write" : "hold";
}

std::string RangeColumnOf(const Schema& schema) {
  const auto found = std::ranges::find_if(schema, [](const Field& field) {
    return field.type.Is(TypeId::kInt) || field.type.Is(TypeId::kLong) || field.type.Is(TypeId::kDate) ||
           field.type.Is(TypeId::kTimestamp);
  });
  return found == schema.end() ? "" : found->name;
}

// Finds what a graph of stages read and shuffled.
class Survey {
 public:
  Survey(const QueryRecord& record, const StageGraph& graph, const std::vector<const StageReport*>& reports)
      : record_(record), graph_(graph), reports_(reports) {}

  RunInfo Run() {
    for (const Stage& stage : graph_.stages()) {
      size_t position = 0;
      VisitFragment(std::holds_alternative<ShuffleRows>(stage.output) ? stage.plan->input() : stage.plan,
                    [&](const PlanPtr& node) {
                      if (const auto* scan = node->As<Scan>()) AddScan(stage, *scan, position);
                      if (const auto* scan = node->As<CacheScan>()) AddCacheScan(*scan);
                      if (const auto* project = node->As<Project>()) AddAliases(project->columns);
                      if (const auto* aggregate = node->As<Aggregate>()) AddAliases(aggregate->keys);
                      ++position;
                    });
      AddShufflesReadBy(stage);
    }
    return std::move(found_);
  }

  // Of all the tables that it read, cached or not.
  const std::vector<std::string>& labels() const { return labels_; }

 private:
  struct Origin {
    size_t table = 0;
    const std::string* column = nullptr;
  };

  void AddScan(const Stage& stage, const Scan& scan, size_t position) {
    const Source& source = *scan.source;
    const std::vector<std::string> locations = source.Locations();
    if (locations.empty() || found_.scans.size() == kMaxScans) return;
    const Leaf& leaf = *stage.leaves.at(scan.input);
    const ScanJob& job = std::get<ScanJob>(leaf.elsewhere);
    ScanInfo info{.source = absl::HashOf(source.Identity()),
                  .description = RedactLines(Shorten(source.Describe(), kMaxDescriptionBytes)),
                  .location = locations[0],
                  .database = job.format == "jdbc",
                  .partitions = job.partitions};
    info.table = record_.NameOfSource(info.source);
    if (info.database) info.range_column = RangeColumnOf(source.schema());
    for (const auto& [worker, input] : leaf.inputs) {
      for (const Split& split : std::get<ScanJob>(input).splits) {
        info.files += info.database ? 0 : PiecesIn(split);
        info.bytes += split.bytes;
      }
    }
    for (const auto& [worker, task] : *reports_[stage.id]) {
      if (position >= task.operators.size()) continue;
      info.rows += task.operators[position].rows;
      info.time += absl::Nanoseconds(task.operators[position].nanos);
    }
    for (size_t i = 0; i < scan.output.size(); ++i) {
      origins_[scan.output[i].id] = {tables_.size(), &source.schema()[scan.fields[i]].name};
    }
    tables_.push_back(info.table);
    labels_.push_back(info.table.sql.empty() ? info.description : info.table.sql);
    found_.scans.push_back(std::move(info));
  }

  void AddCacheScan(const CacheScan& scan) {
    if (!std::ranges::contains(found_.caches_read, scan.cache)) found_.caches_read.push_back(scan.cache);
    labels_.push_back(scan.name.empty() ? absl::StrCat("cache ", scan.cache) : scan.name);
    for (const Attribute& column : scan.output) origins_[column.id] = {tables_.size(), &column.name};
    tables_.push_back(TableName::OfCache(scan.name));
  }

  void AddAliases(const std::vector<NamedExpr>& columns) {
    for (const auto& [attribute, expr] : columns) {
      if (expr->is_column() && expr->column != attribute.id) aliases_[attribute.id] = expr->column;
    }
  }

  // Null unless the key is a column of a table.
  const Origin* OriginOf(const Expr& key) const {
    if (!key.is_column()) return nullptr;
    ColumnId column = key.column;
    // A final aggregate gives back the ids that its partial one replaced, so aliases may form a ring.
    for (size_t steps = 0; steps <= aliases_.size(); ++steps) {
      if (const auto origin = origins_.find(column); origin != origins_.end()) return &origin->second;
      const auto alias = aliases_.find(column);
      if (alias == aliases_.end()) break;
      column = alias->second;
    }
    return nullptr;
  }

  void AddShufflesReadBy(const Stage& stage) {
    for (const auto& [input, leaf] : stage.leaves) {
      if (!leaf->stage) continue;
      const Stage& writer = graph_.stages()[*leaf->stage];
      if (!std::holds_alternative<ShuffleRows>(writer.output)) continue;
      std::optional<ShuffleInfo> shuffle = OnOneTable(*writer.plan->As<Repartition>());
      if (!shuffle) continue;
      for (const auto& [worker, task] : *reports_[stage.id]) {
        const auto fetched = task.fetched.find(input);
        if (fetched != task.fetched.end()) shuffle->sent_bytes += fetched->second.remote_bytes;
      }
      found_.shuffles.push_back(*std::move(shuffle));
    }
  }

  std::optional<ShuffleInfo> OnOneTable(const Repartition& how) const {
    if (how.kind != Repartition::Kind::kHash) return std::nullopt;
    std::optional<size_t> table;
    std::vector<std::string> keys;
    for (const SortKey& key : how.keys) {
      const Origin* origin = OriginOf(*key.expr);
      if (!origin || table.value_or(origin->table) != origin->table) return std::nullopt;
      table = origin->table;
      keys.push_back(*origin->column);
    }
    if (!table || tables_[*table].sql.empty()) return std::nullopt;
    return ShuffleInfo{tables_[*table], std::move(keys)};
  }

  const QueryRecord& record_;
  const StageGraph& graph_;
  const std::vector<const StageReport*>& reports_;
  RunInfo found_;
  std::vector<TableName> tables_;
  std::vector<std::string> labels_;
  absl::flat_hash_map<ColumnId, Origin> origins_;
  absl::flat_hash_map<ColumnId, ColumnId> aliases_;
};

}  // namespace

RunRecorder::RunRecorder(QueryRecord* record, std::optional<int64_t> fills_cache) {
  if (!record) return;
  record->Edit([&](QueryInfo& query) {
    // The last run is the one that matters most, so it takes the place of the one before.
    if (query.runs.size() == kMaxRuns) query.runs.pop_back();
    record_ = record;
    run_ = query.runs.size();
    query.runs.push_back({fills_cache});
  });
}

void RunRecorder::StageSubmitted(const Stage& stage) const {
  if (!record_ || stage.id >= kMaxStages) return;
  StageInfo info{.id = stage.id, .output = OutputName(stage.output)};
  for (const auto& [input, leaf] : stage.leaves) {
    if (leaf->stage && !std::ranges::contains(info.inputs, *leaf->stage)) info.inputs.push_back(*leaf->stage);
  }
  for (const WorkerId worker : stage.workers) info.tasks.push_back({worker});
  record_->Edit([&](QueryInfo& query) { query.runs[run_].stages.push_back(std::move(info)); });
}

void RunRecorder::EditTask(const Stage& stage, WorkerId worker, absl::FunctionRef<void(TaskInfo&)> edit) const {
  if (!record_) return;
  record_->Edit([&](QueryInfo& query) {
    std::vector<StageInfo>& stages = query.runs[run_].stages;
    if (stage.id >= stages.size()) return;
    std::vector<TaskInfo>& tasks = stages[stage.id].tasks;
    if (const auto task = std::ranges::find(tasks, worker, &TaskInfo::worker); task != tasks.end()) edit(*task);
  });
}

void RunRecorder::TaskStarted(const Stage& stage, WorkerId worker) const {
  EditTask(stage, worker, [](TaskInfo& task) { task.started = absl::Now(); });
}

void RunRecorder::TaskAdvanced(const Stage& stage, WorkerId worker, int64_t morsels, int64_t finished) const {
  EditTask(stage, worker, [&](TaskInfo& task) {
    task.morsels = morsels;
    task.finished_morsels = finished;
  });
}

void RunRecorder::TaskSucceeded(const Stage& stage, WorkerId worker, const TaskReport& report) const {
  EditTask(stage, worker, [&](TaskInfo& task) {
    task.ended = absl::Now();
    task.succeeded = true;
    task.rows = report.rows;
    for (const CachedPartitionReport& partition : report.cached.partitions) task.rows += partition.rows;
    for (const auto& [input, fetch] : report.fetched) {
      const Movement movement = stage.leaves.at(input)->movement;
      if (movement == Movement::kBroadcast) task.broadcast_bytes += fetch.remote_bytes;
      if (movement != Movement::kShuffle) continue;
      task.shuffled_rows += fetch.rows;
      task.shuffled_bytes += fetch.remote_bytes;
    }
    for (const OperatorReport& part : report.operators) {
      task.source_bytes += part.source_bytes;
      task.spilled_bytes += part.spilled_bytes;
    }
  });
}

void RunRecorder::Abandon() const {
  if (!record_) return;
  record_->Edit([&](QueryInfo& query) {
    for (StageInfo& stage : query.runs[run_].stages) {
      for (TaskInfo& task : stage.tasks) {
        if (task.started && !task.ended) task.ended = absl::Now();
      }
    }
  });
}

void RunRecorder::Succeeded(const StageGraph& graph, const std::vector<const StageReport*>& reports) const {
  if (!record_) return;
  Survey survey(*record_, graph, reports);
  RunInfo found = survey.Run();
  found.plan = Shorten(RedactLines(ExplainMeasured(graph, reports)), kMaxPlanBytes);
  found.missed_broadcasts = graph.missed_broadcasts();
  record_->Edit([&](QueryInfo& query) {
    RunInfo& run = query.runs[run_];
    if (query.redacted) found.plan.clear();
    found.fills_cache = run.fills_cache;
    found.stages = std::move(run.stages);
    run = std::move(found);
    for (const std::string& label : survey.labels()) {
      if (!std::ranges::contains(query.tables, label)) query.tables.push_back(label);
    }
  });
}

}  // namespace hearth
