#include "common/wire/wire.h"

#include "common/column/builder.h"
#include "common/plan/fingerprint.h"
#include "common/plan/print.h"
#include "common/plan/walk.h"
#include "gtest/gtest.h"
#include "proto/plan.pb.h"

namespace hearth {
namespace {

PlanPtr Table(int64_t cache) {
  const Schema schema = {{"a", TypeId::kInt}, {"b", TypeId::kInt}};
  return MakePlan(CacheScan{.cache = cache, .fields = {0, 1}, .output = AttributesOf(schema)});
}

ExprPtr ColumnAt(const PlanPtr& plan, int position) { return MakeColumnRef(plan->output[position]); }

// SELECT * FROM one WHERE EXISTS (SELECT * FROM two WHERE two.a = one.COLUMN)
PlanPtr Correlated(int outer_column) {
  const PlanPtr outer = Table(1);
  const PlanPtr inner = Table(2);
  const ExprPtr equal = MakePredicate("=", {ColumnAt(inner, 0), ColumnAt(outer, outer_column)});
  const Expr exists{.kind = ExprKind::kSubquery,
                    .type = TypeId::kBoolean,
                    .name = "exists",
                    .subquery = MakePlan(Filter{equal}, {inner})};
  return MakePlan(Filter{std::make_shared<Expr>(exists)}, {outer});
}

TEST(FingerprintTest, IgnoresIdsButNotWhichColumnIsRead) {
  Fingerprinter fingerprinter;
  const PlanPtr plan = Correlated(0);
  const PlanPtr copy = CopyWithFreshIds(plan);
  EXPECT_NE(copy->output[0].id, plan->output[0].id);
  EXPECT_TRUE(OuterReferences(copy).empty());
  EXPECT_EQ(fingerprinter.Of(plan), fingerprinter.Of(copy));
  EXPECT_EQ(fingerprinter.Of(plan), fingerprinter.Of(Rename(copy, AttributesOf(SchemaOf(copy->output)))));
  EXPECT_NE(fingerprinter.Of(plan), fingerprinter.Of(Correlated(1)));
  EXPECT_NE(fingerprinter.Of(Table(1)), fingerprinter.Of(Table(2)));
}

PlanPtr RoundTrip(const PlanPtr& plan) {
  proto::Plan message;
  ToProto(plan, &message);
  return FromProto(message).value();
}

TEST(WireTest, KeepsTypesAndValues) {
  const Schema schema = {{"d", Type::Decimal(38, 2)}, {"m", Type::Array(Type::Varchar(3))}, {"x", TypeId::kDouble}};
  const std::vector<Value> row = {Value::Integer(1 - PowerOfTen(38)), Value::List({Value::Text("é"), Value()}),
                                  Value::Real(-0.0)};
  const PlanPtr values = MakePlan(Values{AttributesOf(schema), BatchFromRows(schema, {&row, 1})});
  Project literals;
  for (size_t i = 0; i < row.size(); ++i)
    literals.columns.push_back(NameExpr("c", MakeLiteral(schema[i].type, row[i])));
  const PlanPtr plan = MakePlan(Limit{.count = 3, .offset = 1}, {MakePlan(literals, {values})});
  const PlanPtr read = RoundTrip(plan);
  EXPECT_EQ(PrintPlan(read), PrintPlan(plan));
  EXPECT_EQ(Fingerprinter().Of(read), Fingerprinter().Of(plan));
}

TEST(WireTest, SendsWhatIsUsedTwiceOnce) {
  PlanPtr plan = Table(1);
  ExprPtr sum = ColumnAt(plan, 0);
  for (int i = 0; i < 100; ++i) sum = MakeCall("add", TypeId::kInt, {sum, sum}, true);
  plan = MakePlan(Project{{NameExpr("sum", sum)}}, {plan});
  for (int i = 0; i < 1000; ++i) plan = MakePlan(Union{plan->output}, {plan, plan});
  const PlanPtr read = RoundTrip(plan);
  EXPECT_EQ(read->inputs[0], read->inputs[1]);
  EXPECT_EQ(Fingerprinter().Of(read), Fingerprinter().Of(plan));
}

TEST(WireTest, RefusesEveryTruncatedMessage) {
  proto::Plan message;
  ToProto(Correlated(0), &message);
  while (!message.encoded().empty()) {
    message.mutable_encoded()->pop_back();
    EXPECT_FALSE(FromProto(message).ok());
  }
}

}  // namespace
}  // namespace hearth
