"""Building from source in other places, as far as that is quick."""

import os
import re

from tests.harness.cluster import BIN, ROOT
from tests.harness.containers import run


def test_a_clone_in_a_path_with_a_space(tmp_path):
    clone = tmp_path / "my projects" / "hearth"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    env = {name: value for name, value in os.environ.items() if not name.startswith("HEARTH_")}
    # Configuring links trial programs. To build everything would take ten minutes.
    run(clone / "run", "build", "generated_sources", "common_base", env=env)
    assert (clone / "build/generated/proto/cluster.grpc.pb.h").exists() and (clone / "build/libcommon_base.a").exists()
    assert (clone / ".env/build/bin/cmake").exists()


def test_the_docker_context_has_all_that_the_build_reads(tmp_path):
    kept = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    run("cp", "--recursive", "--parents", *(name for name in kept if "*" not in name), tmp_path, cwd=ROOT)
    toolchain = (BIN.parent / "lib/hearth").resolve()
    run(toolchain / "bin/cmake", "--preset=release", cwd=tmp_path, env={**os.environ, "HEARTH_TOOLCHAIN": toolchain})
    inputs = run(toolchain / "bin/ninja", "-C", tmp_path / "build", "-t", "inputs", "--no-shell-escape", "all")
    installed = re.findall(f'"({tmp_path}/[^"]*)"', (tmp_path / "build/cmake_install.cmake").read_text())
    sources = {path for path in [*inputs.splitlines(), *installed] if path.startswith(f"{tmp_path}/")}
    assert f"{tmp_path}/client/main.cc" in sources and f"{tmp_path}/examples" in sources
    assert {path for path in sources if not path.startswith(f"{tmp_path}/build") and not os.path.exists(path)} == set()
