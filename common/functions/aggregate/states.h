#pragma once

#include <vector>

#include "common/expr/accumulator.h"
#include "common/functions/row.h"
#include "common/memory/budget.h"

namespace hearth {

// Counts a container's memory against the budget.
template <typename T>
struct CountingAllocator {
  using value_type = T;

  CountingAllocator() = default;
  template <typename U>
  CountingAllocator(const CountingAllocator<U>&) {}

  T* allocate(size_t count) {
    ChargeMemory(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* values, size_t count) {
    std::allocator<T>().deallocate(values, count);
    ReleaseMemory(count * sizeof(T));
  }
  bool operator==(const CountingAllocator&) const = default;
};

template <typename T>
using CountedVector = std::vector<T, CountingAllocator<T>>;
using CountedString = std::basic_string<char, std::char_traits<char>, CountingAllocator<char>>;

// An accumulator that keeps a State for each group. A State has:
//   void Add(const Row& row);
//   void Merge(State& other, const Expr& call);   // `other` has the later rows, and is spent.
//   void Finish(const Expr& call, ColumnBuilder& out) const;  // Or it returns a Status.
template <typename State>
class StateAccumulator final : public Accumulator {
 public:
  StateAccumulator(const Expr& call, const EvalContext& context) : row_(call, context) {}

  void Resize(size_t groups) override {
    if (groups > states_.size()) states_.resize(groups);
  }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    row_.Load(args);
    if (states_.size() == 1) {
      State only = std::move(states_[0]);  // Here it can stay in registers.
      AddRows(groups.size(), [&only](size_t) -> State& { return only; });
      states_[0] = std::move(only);
    } else {
      AddRows(groups.size(), [groups, states = states_.data()](size_t i) -> State& { return states[groups[i]]; });
    }
    row_.Unload();
    return OkStatus();
  }

  Status Merge(Accumulator& other, Rows from, Rows to) override {
    auto& theirs = static_cast<StateAccumulator&>(other).states_;
    for (size_t i = 0; i < from.size(); ++i) states_[to[i]].Merge(theirs[from[i]], row_.call());
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    ColumnBuilder out(row_.call().type);
    for (size_t i = begin; i < begin + count; ++i) {
      if constexpr (std::is_void_v<decltype(states_[i].Finish(row_.call(), out))>) {
        states_[i].Finish(row_.call(), out);
      } else {
        HEARTH_RETURN_IF_ERROR(states_[i].Finish(row_.call(), out));
      }
    }
    return out.Finish();
  }

 private:
  template <typename StateOf>
  void AddRows(size_t count, StateOf state_of) {
    for (size_t i = 0; i < count; ++i) {
      row_.MoveTo(i);
      state_of(i).Add(row_);
    }
  }

  Row row_;
  CountedVector<State> states_;
};

template <typename State>
StatusOr<std::unique_ptr<Accumulator>> Accumulate(const Expr& call, const EvalContext& context) {
  return std::unique_ptr<Accumulator>(new StateAccumulator<State>(call, context));
}

// Values of any type as bytes, which take far less room than Values or the columns that they came from.
void PackValue(const Column& column, size_t row, CountedString& out);
// Appends the first value in `bytes`, and removes it.
void UnpackValue(std::string_view& bytes, const Type& type, ColumnBuilder& out);

}  // namespace hearth
