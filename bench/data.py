"""Benchmark data and the environments that benchmarks need, both made on demand."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.harness.cluster import ROOT

DEFAULT_FOLDER = ROOT / "build" / "data"


def environment(name: str) -> Path:
    """The folder of the environment that environments/NAME.yml describes."""
    script = 'root=$1; source "$root/scripts/environment.sh"; environment "$2" "$root/environments/$2.yml"'
    return Path(subprocess.check_output(["bash", "-c", script, "bash", ROOT, name], text=True).strip())


@dataclass(frozen=True)
class Dataset:
    tables: dict[str, Path]
    queries: dict[int, str]


def tpch(scale: float, data: Path = DEFAULT_FOLDER, numbers: list[int] | None = None) -> Dataset:
    folder = data.resolve() / f"tpch-{scale:g}"
    if not folder.exists():
        partial = folder.with_name(folder.name + "-partial")
        shutil.rmtree(partial, ignore_errors=True)
        python = environment("generate") / "bin" / "python"
        subprocess.run([python, ROOT / "bench" / "generate.py", "tpch", str(scale), partial], check=True)
        partial.rename(folder)
    queries = {
        n: (folder / "queries" / f"q{n:02}.sql").read_text().strip().rstrip(";") for n in numbers or range(1, 23)
    }
    return Dataset({path.stem: path for path in sorted(folder.glob("*.parquet"))}, queries)
