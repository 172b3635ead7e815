"""Docker, with images that are made from this machine's files, so that none is pulled."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


def run(*command: object, **options: Any) -> str:
    """The output of a command that must succeed. `options` go to subprocess.run."""
    options.setdefault("input", "")
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", timeout=900, **options)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def docker(*args: object, **options: Any) -> str:
    return run("docker", *args, **options).strip()


def docker_answers() -> bool:
    return bool(shutil.which("docker")) and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


def inspect(container: str) -> Any:
    return json.loads(docker("inspect", container))[0]


def new_name() -> str:
    return "hearth-test-" + uuid.uuid4().hex[:10]


def libraries_of(*programs: Path) -> set[Path]:
    listing = run("ldd", *programs, env={"PATH": os.defpath})
    assert "not found" not in listing, listing
    return {Path(os.path.normpath(path)) for path in re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", listing, re.MULTILINE)}


def programs_with_libraries(*names: str) -> dict[Path, Path]:
    """Files for image_of. A program goes to /usr/local/bin, and the libraries that it came with to /usr/local/lib."""
    files = {}
    for name in names:
        program = Path(shutil.which(name) or name).resolve()
        files[Path("/bin/sh" if name == "sh" else f"/usr/local/bin/{name}")] = program
        prefix = program.parents[1]
        for library in libraries_of(program):
            own = (prefix / "conda-meta").exists() and library.is_relative_to(prefix)
            files["/usr/local" / library.relative_to(prefix) if own else library] = library
    return files


@contextlib.contextmanager
def image_of(files: Mapping[Path, Path]) -> Iterator[str]:
    """An image that holds /tmp and, at each key, the file that the value names."""
    name = new_name()
    with tempfile.NamedTemporaryFile() as archive:
        with tarfile.open(archive.name, "w", dereference=True) as tar:
            tar.add("/tmp", recursive=False)
            for inside, outside in files.items():
                tar.add(outside, str(inside))
        docker("import", f"--change=LABEL made-from={name}", archive.name, name)
    try:
        yield name
    finally:
        docker("rmi", name)
        docker("image", "prune", "--force", f"--filter=label=made-from={name}")  # The stages that were built on it.


class Hosts(contextlib.ExitStack):
    """Containers of one image on a network of their own. All of it, volumes too, is removed on exit."""

    def __init__(self, image: str) -> None:
        super().__init__()
        self.image = image
        self.volumes: dict[str, str] = {}
        self.containers: list[str] = []
        self.network = docker("network", "create", "--internal", new_name())
        self.callback(self._remove)

    def volume(self, key: str, files: Mapping[str, bytes] | None = None, owner: str = "0", mode: int = 0o440) -> str:
        """The volume for `key`, which group 1000 may write. It is made with `files` in it at the first call."""
        if key not in self.volumes:
            self.volumes[key] = docker("volume", "create", new_name())
            holder = docker("create", f"--volume={self.volumes[key]}:/volume", self.image)
            self.containers.append(holder)
            with tempfile.TemporaryDirectory() as folder:
                content = Path(folder, "volume")
                content.mkdir()
                content.chmod(0o2775)
                # Docker gives an empty volume the owner and mode of the image's folder.
                for name, data in (files or {".keep": b""}).items():
                    (content / name).write_bytes(data)
                    (content / name).chmod(mode)
                tar = ["tar", "-c", "--numeric-owner", f"--owner={owner}", "--group=1000", "-C", folder, "volume"]
                archive = subprocess.run(tar, stdout=subprocess.PIPE, check=True).stdout
            subprocess.run(["docker", "cp", "-", f"{holder}:/"], input=archive, check=True)
        return self.volumes[key]

    def start(self, flags: list[str], command: list[str]) -> str:
        container = docker("create", f"--network={self.network}", *flags, self.image, *command)
        self.containers.append(container)
        docker("start", container)
        return container

    def _remove(self) -> None:
        for container in self.containers:
            subprocess.run(["docker", "logs", container], check=False)  # pytest shows it if the test failed.
            docker("rm", "--force", container)
        for volume in self.volumes.values():
            docker("volume", "rm", volume)
        docker("network", "rm", self.network)


def succeeds(container: str, command: list[str]) -> bool:
    """Whether the command does, in a container that must be running."""
    assert inspect(container)["State"]["Running"], "The container has ended."
    return subprocess.run(["docker", "exec", container, *command], capture_output=True).returncode == 0


def sql_in(container: str, statements: str, *exec_flags: str) -> list[str]:
    """The lines of CSV that the container's own `hearth sql` prints."""
    return docker("exec", "-i", *exec_flags, container, "hearth", "sql", "--format=csv", input=statements).splitlines()
