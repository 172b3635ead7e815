"""MinIO on loopback, with one empty bucket, `lake`."""

import contextlib
import os
import secrets
import shutil
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from tests.harness.databases import free_port

USER = "hearth"
SECRET = secrets.token_hex(12)


def _is_ready(endpoint: str, tls: Path | None) -> bool:
    secure = urllib.request.HTTPSHandler(context=tls and ssl.create_default_context(cafile=tls / "ca.crt"))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}), secure)
    try:
        return bool(direct.open(f"{endpoint}/minio/health/cluster", timeout=1).status == 200)
    except OSError:
        return False


@contextlib.contextmanager
def minio(folder: Path, tls: Path | None = None) -> Iterator[str]:
    """Yields the endpoint. `tls` is a folder that `hearth secrets` made."""
    (folder / "data/lake").mkdir(parents=True)
    (folder / "certs").mkdir()
    if tls:
        shutil.copy(tls / "tls.crt", folder / "certs/public.crt")
        shutil.copy(tls / "tls.key", folder / "certs/private.key")
    address = f"127.0.0.1:{free_port()}"
    endpoint = f"{'https' if tls else 'http'}://{address}"
    settings = dict(MINIO_ROOT_USER=USER, MINIO_ROOT_PASSWORD=SECRET, MINIO_BROWSER="off", MINIO_UPDATE="off")
    command = ["minio", "server", "--quiet", "--address", address, f"--certs-dir={folder}/certs", f"{folder}/data"]
    with subprocess.Popen(command, env={"PATH": os.environ["PATH"], "HOME": str(folder), **settings}) as server:
        try:
            deadline = time.monotonic() + 30
            while not _is_ready(endpoint, tls):
                assert server.poll() is None and time.monotonic() < deadline, "MinIO did not start"
                time.sleep(0.05)
            yield endpoint
        finally:
            server.kill()
