"""The tarball that ./run package left, and the image that deploy/Dockerfile makes of it."""

import contextlib
import os
import platform

import pytest

from tests.harness.cluster import BIN, ROOT, hearth
from tests.harness.containers import (
    Hosts,
    docker,
    docker_answers,
    image_of,
    libraries_of,
    new_name,
    programs_with_libraries,
    run,
)


@pytest.fixture(scope="session")
def version():
    return hearth("--version").stdout.split()[1]


@pytest.fixture(scope="session")
def tarball(version):
    path = BIN.parent / f"hearth-{version}-linux-{platform.machine()}.tar.gz"
    newest = max(program.stat().st_mtime for program in BIN.iterdir())
    if not path.exists() or path.stat().st_mtime < newest:
        pytest.fail(f"{path} is missing or out of date: run ./run package first.", pytrace=False)
    return path


@pytest.fixture(scope="session")
def package(tarball, tmp_path_factory):
    """The unpacked folder."""
    parent = tmp_path_factory.mktemp("unpacked")
    run("tar", "-xf", tarball, "-C", parent)
    (folder,) = parent.iterdir()
    assert folder.name + ".tar.gz" == tarball.name
    return folder


@pytest.fixture(scope="session")
def glibc(package):
    """The files that the package needs from the system."""
    return {path for path in libraries_of(*(package / "bin").iterdir()) if not path.is_relative_to(package)}


@pytest.fixture(scope="session")
def build_arguments(tarball, glibc):
    """For an image that holds only glibc and the package."""
    if not docker_answers():
        pytest.skip("Docker is not running here.")
    with (
        image_of(programs_with_libraries("sh", "mkdir", "tar", "gzip", "cp")) as tools,
        image_of({path: path for path in glibc}) as base,
    ):
        yield {"BUILD_IMAGE": tools, "BASE_IMAGE": base, "PACKAGE": str(tarball.relative_to(ROOT))}


@pytest.fixture(scope="session")
def compose_environment(build_arguments):
    """Variables with which Compose builds that image under a name of its own, and then uses it."""
    name = new_name()
    # The classic builder needs no plug-in.
    yield {**os.environ, **build_arguments, "HEARTH_IMAGE": name, "DOCKER_BUILDKIT": "0"}
    with contextlib.suppress(RuntimeError):
        docker("rmi", name)


@pytest.fixture(scope="session")
def image(compose_environment):
    name = compose_environment["HEARTH_IMAGE"]
    if not docker("images", "--quiet", name):
        run("docker-compose", "build", cwd=ROOT, env=compose_environment)
    return name


@pytest.fixture
def hosts(image):
    with Hosts(image) as made:
        yield made
