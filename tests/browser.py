"""Headless Chromium, driven through chromedriver's WebDriver protocol on loopback.

Mouse and key events are the browser's own, as a user's are. Starting it takes seconds, so the
`browser` fixture is shared by a whole run, and each test opens its own page.
"""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import harness

# WebDriver's names for keys that have no character.
ENTER, SHIFT, CONTROL, ESCAPE = "\ue007", "\ue008", "\ue009", "\ue00c"
LEFT, RIGHT = "\ue012", "\ue014"

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-smooth-scrolling", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class BrowserError(Exception):
    pass


class Browser:
    """A target is a CSS selector, or an (x, y) in the window."""

    def __init__(self, port, program, profile):
        self.port, self.prefix = port, ""
        # Chromium refuses to start as root with its sandbox.
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        wanted = {
            "goog:chromeOptions": {"binary": program, "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
            "timeouts": {"script": harness.TIMEOUT_S * 1000},
        }
        session = self.command("/session", capabilities={"alwaysMatch": wanted})
        self.prefix = f"/session/{session['sessionId']}"

    def command(self, path, method="POST", **body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=harness.TIMEOUT_S)
        with contextlib.closing(connection):
            connection.request(method, self.prefix + path,
                               json.dumps(body) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        if response.status != 200:
            raise BrowserError(value["message"])
        return value

    def devtools(self, method, **parameters):
        """A command of the DevTools protocol."""
        return self.command("/goog/cdp/execute", cmd=method, params=parameters)

    def open(self, page, size=(1400, 900), scheme="light", scale=1):
        """Takes a URL, or a Path."""
        self.devtools("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                      deviceScaleFactor=scale, mobile=False)
        self.devtools("Emulation.setEmulatedMedia",
                      features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.errors()
        self.command("/url", url=page.resolve().as_uri() if isinstance(page, Path) else page)

    def evaluate(self, expression, *arguments):
        """The value of JavaScript, which may use `await` and `arguments`."""
        script = f"return (async () => ({expression}))()"
        return self.command("/execute/sync", script=script, args=arguments)

    def wait_until(self, expression):
        harness.wait_for(lambda: self.evaluate(expression), expression)

    def texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def errors(self):
        """Exceptions, refused requests and breaches of policy since the last call."""
        entries = self.command("/se/log", type="browser")
        return [entry["message"] for entry in entries if entry["level"] == "SEVERE"]

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.command("/screenshot", "GET")))

    def act(self, kind, *actions):
        self.command("/actions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def place(self, target):
        if not isinstance(target, str):
            return {"origin": "viewport", "x": round(target[0]), "y": round(target[1])}
        element = self.command("/element", using="css selector", value=target)
        self.evaluate("arguments[0].scrollIntoView({block: 'nearest'})", element)
        return {"origin": element, "x": 0, "y": 0}

    def move(self, target):
        return {"type": "pointerMove", "duration": 0, **self.place(target)}

    def hover(self, target):
        self.act("pointer", self.move(target))

    def drag(self, start, *stops):
        self.act("pointer", self.move(start), {"type": "pointerDown", "button": 0},
                 *map(self.move, stops), {"type": "pointerUp", "button": 0})

    def click(self, target):
        self.drag(target)

    def wheel(self, target, down, right=0):
        self.act("wheel", {"type": "scroll", "deltaX": right, "deltaY": down, **self.place(target)})

    def type(self, keys):
        self.act("key", *({"type": kind, "value": key} for key in keys
                          for kind in ("keyDown", "keyUp")))

    @contextlib.contextmanager
    def holding(self, key):
        self.act("key", {"type": "keyDown", "value": key})
        try:
            yield
        finally:
            self.act("key", {"type": "keyUp", "value": key})


@contextlib.contextmanager
def started(folder):
    """A browser that keeps all its files in `folder`."""
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    harness.require(program and driver, "needs chromium and chromedriver on PATH")
    log = Path(folder) / "chromedriver.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [driver, "--port=0"], stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            env={**os.environ, "HOME": str(folder)}, start_new_session=True)

    def port():
        return re.search(r"started successfully on port (\d+)", log.read_text())

    try:
        harness.wait_for(port, "chromedriver to start")
        session = Browser(int(port()[1]), program, Path(folder) / "profile")
        try:
            yield session
        finally:
            session.command("", "DELETE")
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with started(tmp_path_factory.mktemp("browser")) as session:
        yield session
