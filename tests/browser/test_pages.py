"""The console in a real browser. SCREENSHOTS may name a folder for a picture of each page, light and dark."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.browser.chromium import start_browser
from tests.harness.console import ENDLESS_QUERY, Console, wait_for

QUERY = "SELECT region, count(*), sum(amount) FROM sales GROUP BY region"
JOIN = "SELECT count(*) FROM orders JOIN sales ON orders.id = sales.id WHERE amount > 10"
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def run_queries(spark, folder):
    columns = "id, element_at(array('north', 'south', 'east', 'west'), int(id % 4) + 1) AS region"
    columns += ", pmod(hash(id), 10000) / 100 AS amount"
    spark.sql(f"SELECT {columns} FROM range(0, 2000000, 1, 4)").write.csv(str(folder / "sales"))
    spark.range(0, 3000000, 1, 4).write.saveAsTable("orders")
    spark.read.schema("id BIGINT, region STRING, amount DOUBLE").csv(str(folder / "sales")).createTempView("sales")
    spark.sql(QUERY).collect()
    spark.sql("CACHE LAZY TABLE sales")
    spark.sql(QUERY).collect()
    spark.sql(QUERY).collect()


class Visit:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def page(self, link, title, name=None):
        """Follows a link and gives the page's text. With a name, it looks at the page in both schemes."""
        self.browser.click(link)
        wait_for(lambda: any(text.startswith(title) for text in self.browser.texts("h1")))
        if name:
            assert self.look(name, "dark") != self.look(name, "light")
        assert self.browser.texts("main img, main b") == [] and self.browser.errors() == []
        return self.browser.texts("main")[0]

    def section(self, title, pictured=True):
        return self.page(f"//nav/a[.='{title}']", title, title.lower() if pictured else None)

    def query(self, text, name=None):
        self.section("Queries", pictured=False)
        return self.page(f"//td/a[contains(., '{text}')]", "Query ", name)

    def look(self, name, scheme):
        self.browser.prefer(scheme)
        self.browser.screenshot(self.folder / f"{name}-{scheme}.png")
        return self.browser.evaluate("getComputedStyle(document.body).backgroundColor")


def test_the_cache_walk_through_every_page_a_cancel_and_markup(start_cluster, connect, tmp_path):
    cluster = start_cluster(workers=2, memory="512m")
    spark, console = connect(url=cluster.url), Console(cluster)
    run_queries(spark, tmp_path)
    with start_browser() as browser, ThreadPoolExecutor() as pool:
        visit = Visit(browser, Path(os.environ.get("SCREENSHOTS", tmp_path)))
        browser.open(console.url)
        visit.section("Queries")
        assert console.token not in browser.evaluate("location.href")
        assert browser.texts(".grid code") == [QUERY]
        assert browser.texts(".run .badge") == ["missed", "filled", "hit"]

        filling = visit.page("//a[@class='run'][contains(., 'filled')]", "Query ", "filling")
        assert "Stages that fill cache 1" in filling and "InMemoryTableScan sales" in filling
        storage = visit.section("Storage")
        assert all(text in storage for text in ("sales", "2,000,000", "Hits2", "region", "dictionary"))

        for _ in range(3):
            spark.sql(JOIN).collect()
        visit.query("orders JOIN sales", "query")
        assert [lane[:8] for lane in browser.texts(".lane")] == ["Worker 1", "Worker 2"]
        assert len(browser.texts("svg g")) == len(console.api(f"queries/{console.runs_of(JOIN)[-1]['id']}")["stages"])
        assert "CACHE TABLE default.orders" in visit.section("Advisor")
        assert "spark.sql.session.timeZone = UTC" in visit.section("Cluster")
        assert browser.texts("td .badge") == ["alive", "alive"]

        spark.conf.set("note", MARKUP)
        spark.sql(f"CACHE TABLE `{MARKUP}` AS SELECT id AS `{MARKUP}` FROM range(3)")
        spark.sql(f"SELECT '{MARKUP}', * FROM `{MARKUP}`").collect()
        for title in ("Queries", "Storage", "Cluster"):
            assert MARKUP in visit.section(title, pictured=False)
        visit.query(MARKUP)
        assert MARKUP in browser.texts("pre.wrap")[0] and MARKUP in browser.texts(".plan")[0]

        result = pool.submit(spark.sql(ENDLESS_QUERY).collect)
        try:
            wait_for(lambda: console.runs_of(ENDLESS_QUERY))
            visit.page("//nav/a[.='Queries']", "Queries", "running")
            browser.click("//button[.='Cancel']")
            assert "OPERATION_CANCELED" in str(result.exception(timeout=60))
        finally:
            spark.interruptAll()
        wait_for(lambda: "cancelled" in browser.texts("td .badge"))
