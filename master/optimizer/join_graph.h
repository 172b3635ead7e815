#pragma once

#include <bit>

#include "master/optimizer/selectivity.h"

namespace hearth::optimizer {

// A set of the relations, or of the key classes, of one JoinGraph.
using Bits = uint64_t;
inline constexpr size_t kMostBits = 64;

inline Bits Bit(size_t index) { return Bits{1} << index; }
inline bool Covers(Bits set, Bits subset) { return (subset & ~set) == 0; }

template <typename Visitor>
void ForEachBit(Bits set, const Visitor& visit) {
  for (; set != 0; set &= set - 1) visit(std::countr_zero(set));
}

// Joins that may be done in any order, taken apart into their inputs and predicates.
class JoinGraph {
 public:
  struct Relation {
    PlanPtr plan;
    const Estimate* estimate = nullptr;
    double payload = 0;  // The cost of carrying those of its columns that are needed after the joins.
    Bits classes = 0;
    Bits scan_classes = 0;  // Those whose filters reach its scans.

    // The right side of a left, semi, anti or mark join is "attached": it can only be joined, by itself and with this
    // join, to a set that covers `needs`.
    std::optional<Join> attachment;
    Bits needs = 0;
    double rows_per_left_row = 1;
  };

  // Expressions that equalities make equal, each over one relation.
  struct KeyClass {
    struct Member {
      int relation = 0;
      ExprPtr expr;
      ColumnEstimate estimate;
      double spread = 1;
    };
    std::vector<Member> members;
    Bits relations = 0;  // Of the members. An attached relation's keys are not members.
    double spread = 1;   // The largest.
    double smallest_spread = 1;
  };

  // Whether the top of `plan` is a join that can be reordered, or only filters or renames one.
  static bool StartsWithJoins(const Plan& plan);

  // `prepare` is applied to each input of the joins. Only `needed` of the columns of `plan` are used later.
  JoinGraph(const PlanPtr& plan, const ColumnSet& needed, Rewrite prepare, Estimator& estimator);

  const std::vector<Relation>& relations() const { return relations_; }
  const std::vector<KeyClass>& classes() const { return classes_; }
  const ColumnEstimates& columns() const { return columns_; }
  Bits all() const { return ~Bits{0} >> (kMostBits - relations_.size()); }
  // The relation, if `set` is just one and it is attached.
  const Relation* Attached(Bits set) const;

  // Renaming projections between the joins are gone. This says what became of their columns.
  const Substitutions& renames() const { return renames_; }
  Bits RelationsRead(const Expr& expr) const;

  // Whether some predicate other than those of the key classes applies first to the join of two sets.
  enum class Link { kNone, kPredicate, kEquality };
  Link LinkBetween(Bits a, Bits b) const;
  // Of the join of a set.
  double Rows(Bits set) const;
  // How many values of a class the relations of a set have in common.
  double DistinctKeys(size_t key_class, Bits set) const;

  // Joins plans for two sets. An attached relation must be on the right.
  PlanPtr Connect(Bits left_set, PlanPtr left, Bits right_set, PlanPtr right, bool build_left) const;
  // The columns of a set that are needed to join it with the rest.
  ColumnSet LinkingColumns(Bits set) const;
  // Joins all relations, in no good order, with `replacement` standing for `set`.
  PlanPtr ConnectAllWith(Bits set, const PlanPtr& replacement) const;

 private:
  struct Predicate {
    ExprPtr expr;
    Bits relations = 0;
    double share = 1;
  };
  // Corrects for two relations that are joined on several keys.
  struct Boost {
    int relation = 0;
    int earlier = 0;
    double factor = 1;
  };

  void Collect(const PlanPtr& plan, size_t room, Rewrite prepare, Exprs& predicates);
  void AddRelation(PlanPtr plan, std::optional<Join> attachment);
  ExprPtr Renamed(const ExprPtr& expr) const;
  bool IsKey(const Expr& expr) const;
  void AddPredicates(const Exprs& predicates);
  void AddClass(const Exprs& members);
  void EstimateRelations(const ColumnSet& needed, Estimator& estimator);
  void EstimateClass(size_t index);
  void EstimateAttachment(size_t index);
  void JoinClass(size_t relation, size_t key_class, const Expr& key);
  void FindBoosts();
  long double ShareWithEqualKeys(Bits set) const;
  const KeyClass::Member* FirstMember(const KeyClass& key_class, Bits set) const;

  std::vector<Relation> relations_;
  std::vector<KeyClass> classes_;
  std::vector<Predicate> predicates_;
  std::vector<Boost> boosts_;
  Bits attached_ = 0;
  Substitutions renames_;
  absl::flat_hash_map<ColumnId, int> relation_of_;
  ColumnEstimates columns_;
};

}  // namespace hearth::optimizer
