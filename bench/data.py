"""Benchmark data and the environments that benchmarks need, both made on demand."""

import re
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from tests.harness.cluster import ROOT

DEFAULT_FOLDER = ROOT / "build" / "data"


def environment(name: str) -> Path:
    """The folder of the environment that environments/NAME.yml describes."""
    script = 'root=$1; source "$root/scripts/environment.sh"; environment "$2" "$root/environments/$2.yml"'
    return Path(subprocess.check_output(["bash", "-c", script, "bash", ROOT, name], text=True).strip())


@dataclass(frozen=True)
class Dataset:
    tables: dict[str, Path]
    queries: dict[str, str]
    duckdb_spellings: dict[str, str] = field(default_factory=dict)  # Of the queries that need one.

    def for_duckdb(self) -> dict[str, str]:
        return {name: self.duckdb_spellings.get(name, sql) for name, sql in self.queries.items()}

    def only(self, names: list[str] | None) -> Self:
        """Keeps the named queries, if any are. 7 stands for Q7."""
        wanted = [f"Q{name}" if name.isdigit() else name for name in names or self.queries]
        if unknown := [name for name in wanted if name not in self.queries]:
            raise SystemExit(f"No query is named {unknown[0]}. There are: {' '.join(self.queries)}")
        return replace(self, queries={name: self.queries[name] for name in wanted})


def _generated(benchmark: str, scale: float, data: Path) -> Dataset:
    folder = data.resolve() / f"{benchmark}-{scale:g}"
    if not folder.exists():
        partial = folder.with_name(folder.name + "-partial")
        shutil.rmtree(partial, ignore_errors=True)
        python = environment("generate") / "bin" / "python"
        subprocess.run([python, ROOT / "bench" / "generate.py", benchmark, str(scale), partial], check=True)
        partial.rename(folder)
    queries = {
        f"Q{int(path.stem[1:])}": path.read_text().strip().rstrip(";") for path in sorted(folder.glob("*/*.sql"))
    }
    return Dataset({path.stem: path for path in sorted(folder.glob("*.parquet"))}, queries)


def tpch(scale: float, data: Path = DEFAULT_FOLDER) -> Dataset:
    return _generated("tpch", scale, data)


def _tpcds_for_duckdb(name: str, sql: str) -> str:
    if name == "Q90":  # Its alias has become a keyword.
        return sql.replace(") AT,", ') "at",')
    if (
        name == "Q49"
    ):  # It ranks quotients of decimals. DuckDB's are doubles, and equal ones may differ in the last bit.
        return re.sub(r"(\(cast\(sum.*\)) AS currency_ratio", r"round(\1, 13) AS currency_ratio", sql)
    return sql


def tpcds(scale: float, data: Path = DEFAULT_FOLDER) -> Dataset:
    plain = _generated("tpcds", scale, data)
    return Dataset(
        plain.tables,
        {name: sql.replace('"', "`") for name, sql in plain.queries.items()},
        {name: _tpcds_for_duckdb(name, sql) for name, sql in plain.queries.items()},
    )
