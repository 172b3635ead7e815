"""Drives headless Chromium through chromedriver's HTTP protocol."""

import base64
import contextlib
import http.client
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.harness.console import wait_for
from tests.harness.databases import free_port

ARGUMENTS = [
    "--headless",
    "--no-sandbox",  # The sandbox does not start as root, and the only pages are our own.
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    def __init__(self, port: int) -> None:
        self.port, self.prefix = port, ""

    def call(self, path: str, body: Any = None, method: str = "POST") -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, self.prefix + path, None if body is None else json.dumps(body))
            response = connection.getresponse()
            value = json.load(response)["value"]
        if response.status != 200:
            raise RuntimeError(value["message"])
        return value

    def open(self, url: str) -> None:
        self.call("/url", {"url": url})

    def evaluate(self, expression: str, *arguments: Any) -> Any:
        return self.call("/execute/sync", {"script": f"return {expression}", "args": arguments})

    def texts(self, selector: str) -> Any:
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map((node) => node.textContent)", selector)

    def click(self, xpath: str) -> None:
        """Waits for the element, and tries again if the page is drawn anew just then."""

        def attempt() -> bool:
            with contextlib.suppress(RuntimeError):
                (element,) = self.call("/element", {"using": "xpath", "value": xpath}).values()
                self.call(f"/element/{element}/click", {})
                return True
            return False

        wait_for(attempt)

    def devtools(self, command: str, **parameters: Any) -> Any:
        return self.call("/goog/cdp/execute", {"cmd": command, "params": parameters})

    def prefer(self, scheme: str) -> None:
        self.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def screenshot(self, path: Path) -> None:
        width, height = self.evaluate("[document.body.offsetWidth, document.body.offsetHeight]")
        page = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        image = self.devtools("Page.captureScreenshot", clip=page, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(image["data"]))

    def errors(self) -> list[str]:
        """What the page has logged as severe since the last call."""
        return [entry["message"] for entry in self.call("/se/log", {"type": "browser"}) if entry["level"] == "SEVERE"]


@contextlib.contextmanager
def start_browser() -> Iterator[Browser]:
    browser = Browser(free_port())
    command = ["chromedriver", f"--port={browser.port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver, contextlib.ExitStack() as stack:
        stack.callback(driver.terminate)
        assert driver.stdout and any("started successfully" in line for line in driver.stdout)
        options = {"goog:chromeOptions": {"args": ARGUMENTS}, "goog:loggingPrefs": {"browser": "ALL"}}
        browser.prefix = "/session/" + browser.call("/session", {"capabilities": {"alwaysMatch": options}})["sessionId"]
        stack.callback(browser.call, "", method="DELETE")
        browser.call("/window/rect", {"width": 1100, "height": 900})
        yield browser
