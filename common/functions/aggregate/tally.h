#pragma once

#include "common/expr/accumulator.h"
#include "common/functions/aggregate/by_group.h"

namespace hearth {

// The base of accumulators that need to know which values each group has, and how often. Values become integer keys.
// Where they repeat much, equal ones are merged as rows come in, so that memory follows the distinct values.
class Tally : public Accumulator {
 public:
  struct Counted {
    int64_t key;
    int64_t count;
  };

  explicit Tally(const Type& type);

  void Resize(size_t groups) override;
  Status Update(std::span<const ColumnPtr> args, Rows groups) override;
  Status Merge(Accumulator& other, Rows from, Rows to) override;

 protected:
  struct Groups {
    ByGroup<int64_t> single;
    ByGroup<Counted> counted;
    ColumnPtr values;  // What each key stands for, if the values are not numbers of 64 bits.

    // A group's distinct keys, ascending.
    void Distinct(size_t group, Array<int64_t>& scratch, Array<Counted>& out) const;
  };

  // NULL values are left out, and so are those whose count is NULL or 0. With no `counts`, each is 1.
  void Add(ColumnPtr values, ColumnPtr counts, Rows groups);
  // With keys that are in the order of their values.
  const Groups& InOrder() const;
  ColumnPtr ValuesOf(Array<int64_t> keys, Buffer nulls = {}) const;
  static void SortKeys(std::span<int64_t> keys);

 private:
  template <typename T>
  struct Log {
    Array<RowIndex> groups;
    Array<T> items;
  };

  ColumnPtr KeysOf(const ColumnPtr& values);
  ColumnPtr Intern(const ColumnPtr& values);
  ColumnPtr Interned() const;
  Groups SortByGroup(const int64_t* new_keys) const;
  bool RepeatsMuch() const;
  void Condense();

  const bool is_real_;
  const bool interns_;
  size_t group_count_ = 0;
  Log<int64_t> single_;
  Log<Counted> counted_;
  size_t reviewed_size_ = 0;
  MadeOnce<Groups> in_order_;

  StringTable table_;
  Columns interned_;  // Text is in the table instead.
  ColumnPtr dictionary_;
  size_t dictionary_rows_ = 0;
  ColumnPtr dictionary_keys_;
};

}  // namespace hearth
