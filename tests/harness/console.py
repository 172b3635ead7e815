"""A cluster's console, over HTTP."""

import http.client
import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tests.harness.cluster import Cluster

ENDLESS_QUERY = "SELECT max(hash(id)) FROM range(10000000000000)"


def wait_for(find: Callable[[], Any], seconds: float = 60) -> Any:
    """The first true result of `find`."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        if time.monotonic() > deadline:
            raise TimeoutError("What the test waited for did not happen.")
        time.sleep(0.05)
    return found


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


class Console:
    def __init__(self, cluster: Cluster) -> None:
        self.url: str = cluster.status()["console"]
        self.host = urlsplit(self.url).netloc
        self.token = self.url.split("?token=")[1]
        self.bearer = {"Authorization": f"Bearer {self.token}"}

    def request(self, path: str, headers: dict[str, str] | None = None, method: str = "GET") -> Response:
        connection = http.client.HTTPConnection(self.host, timeout=60)
        try:
            connection.request(method, path, headers=headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def api(self, path: str) -> Any:
        response = self.request(f"/api/{path}", self.bearer)
        assert response.status == 200, response
        return json.loads(response.text)

    def runs_of(self, text: str) -> list[Any]:
        return [query for query in self.api("queries") if query["text"] == text]
