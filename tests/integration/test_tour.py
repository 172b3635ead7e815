"""examples/tour.sql runs, and shows what its comments promise. The numbers are Spark's."""

from tests.harness.cluster import ROOT, hearth

PRODUCTS = """\
product,sales,revenue
cocoa,1249635,13733136.32
coffee,1250265,13743449.91
juice,1249029,13731663.44
tea,1251071,13745353.88
"""
CITIES = """\
city,revenue
Osaka,1742801.86
Lisbon,1169755.95
Quito,583399.64
Tartu,581730.51
Nairobi,579017.80
"""


def test_tour():
    output = hearth("sql", "--format=csv", "-f", ROOT / "examples" / "tour.sql").stdout
    assert output.count(PRODUCTS) == 3
    _, plan = output.split(CITIES)
    assert "BroadcastHashJoin" in plan and "InMemoryTableScan" in plan
