"""A clone in a path with a space fetches its own toolchain, generates code, compiles and links."""

import os

from tests.harness.cluster import ROOT
from tests.harness.containers import run


def test_a_path_with_a_space(tmp_path):
    clone = tmp_path / "my projects" / "hearth"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    env = {name: value for name, value in os.environ.items() if not name.startswith("HEARTH_")}
    # Configuring links trial programs. To build everything would take ten minutes.
    run(clone / "run", "build", "generated_sources", "common_base", env=env)
    assert (clone / "build/generated/proto/cluster.grpc.pb.h").exists() and (clone / "build/libcommon_base.a").exists()
    assert (clone / ".env/build/bin/cmake").exists()
