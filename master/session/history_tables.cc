#include "master/session/history_tables.h"

#include "absl/time/clock.h"
#include "master/session/results.h"

namespace hearth {
namespace {

constexpr std::string_view kTrafficColumns =
    "source_bytes BIGINT, shuffled_bytes BIGINT, broadcast_bytes BIGINT, spilled_bytes BIGINT";

Value MillisValue(absl::Duration time) {
  return Value::Real(static_cast<double>(absl::ToInt64Microseconds(time)) / 1000);
}
Value Timestamp(absl::Time time) { return Value::Integer(absl::ToUnixMicros(time)); }

// `count` gives the value of one of a task's fields, or its total.
ResultRow WithTraffic(ResultRow row, absl::FunctionRef<int64_t(int64_t TaskInfo::*)> count) {
  for (const auto field :
       {&TaskInfo::source_bytes, &TaskInfo::shuffled_bytes, &TaskInfo::broadcast_bytes, &TaskInfo::spilled_bytes}) {
    row.push_back(Value::Integer(count(field)));
  }
  return row;
}

void ForEachRun(const std::vector<QueryInfoPtr>& queries,
                absl::FunctionRef<void(const QueryInfo&, const Value& number, const RunInfo&)> visit) {
  for (const QueryInfoPtr& query : queries) {
    for (size_t i = 0; i < query->runs.size(); ++i) visit(*query, Value::Integer(i), query->runs[i]);
  }
}

ResultRow TaskRow(const QueryInfo& query, const Value& run, const StageInfo& stage, const TaskInfo& task) {
  std::string_view state = task.succeeded ? "finished" : "stopped";
  if (!query.ended && !task.ended) state = task.started ? "running" : "waiting";
  const absl::Time end = task.ended.value_or(query.ended.value_or(absl::Now()));
  return WithTraffic({Value::Integer(query.id), run, Value::Integer(stage.id), Value::Integer(task.worker),
                      TextValue(state), task.started ? MillisValue(*task.started - query.started) : Value(),
                      task.started ? MillisValue(end - *task.started) : Value(), Value::Integer(task.shuffled_rows),
                      Value::Integer(task.rows)},
                     [&](auto field) { return task.*field; });
}

}  // namespace

ResultTable SessionsTable(const std::vector<SessionInfo>& sessions) {
  ResultRows rows;
  for (const SessionInfo& session : sessions) {
    ResultRow settings;
    for (const auto& [key, value] : session.settings) settings.push_back(Value::List(TextRow({key, value})));
    rows.push_back({Value::Integer(session.id), Timestamp(session.started), Value::List(std::move(settings))});
  }
  return MakeResult("id BIGINT, started_at TIMESTAMP, settings MAP<STRING, STRING>", rows);
}

ResultTable QueriesTable(const std::vector<QueryInfoPtr>& queries) {
  ResultRows rows;
  for (const QueryInfoPtr& query : queries) {
    ResultRow tables;
    for (const std::string& table : query->tables) tables.push_back(TextValue(table));
    rows.push_back(
        WithTraffic({Value::Integer(query->id), Value::Integer(query->session), TextUnlessEmpty(query->text),
                     TextValue(NameOf(query->state)), Timestamp(query->started), MillisValue(query->elapsed()),
                     Value::Integer(query->rows), TextValue(NameOf(query->cache_use())), Value::List(std::move(tables)),
                     TextUnlessEmpty(query->signature), TextUnlessEmpty(query->error)},
                    [&](auto field) { return query->Total(field); }));
  }
  return MakeResult(absl::StrCat("id BIGINT, session BIGINT, text STRING, state STRING, started_at TIMESTAMP,"
                                 " duration_ms DOUBLE, rows BIGINT, cache STRING, tables ARRAY<STRING>,"
                                 " signature STRING, error STRING, ",
                                 kTrafficColumns),
                    rows);
}

ResultTable PlansTable(const std::vector<QueryInfoPtr>& queries) {
  ResultRows rows;
  ForEachRun(queries, [&](const QueryInfo& query, const Value& number, const RunInfo& run) {
    rows.push_back({Value::Integer(query.id), number, run.fills_cache ? Value::Integer(*run.fills_cache) : Value(),
                    TextUnlessEmpty(run.plan)});
  });
  return MakeResult("query_id BIGINT, run BIGINT, fills_cache BIGINT, plan STRING", rows);
}

ResultTable StagesTable(const std::vector<QueryInfoPtr>& queries) {
  ResultRows rows;
  ForEachRun(queries, [&](const QueryInfo& query, const Value& number, const RunInfo& run) {
    for (const StageInfo& stage : run.stages) {
      ResultRow inputs;
      for (const int32_t input : stage.inputs) inputs.push_back(Value::Integer(input));
      rows.push_back(
          WithTraffic({Value::Integer(query.id), number, Value::Integer(stage.id), Value::List(std::move(inputs)),
                       TextValue(stage.output), Value::Integer(stage.tasks.size()),
                       Value::Integer(stage.Total(&TaskInfo::rows)), Value::Real(stage.Skew())},
                      [&](auto field) { return stage.Total(field); }));
    }
  });
  return MakeResult(absl::StrCat("query_id BIGINT, run BIGINT, stage BIGINT, inputs ARRAY<BIGINT>, output STRING,"
                                 " tasks BIGINT, rows BIGINT, skew DOUBLE, ",
                                 kTrafficColumns),
                    rows);
}

ResultTable TasksTable(const std::vector<QueryInfoPtr>& queries) {
  ResultRows rows;
  ForEachRun(queries, [&](const QueryInfo& query, const Value& number, const RunInfo& run) {
    for (const StageInfo& stage : run.stages) {
      for (const TaskInfo& task : stage.tasks) rows.push_back(TaskRow(query, number, stage, task));
    }
  });
  return MakeResult(absl::StrCat("query_id BIGINT, run BIGINT, stage BIGINT, worker BIGINT, state STRING,"
                                 " start_ms DOUBLE, duration_ms DOUBLE, shuffled_rows BIGINT, rows BIGINT, ",
                                 kTrafficColumns),
                    rows);
}

}  // namespace hearth
