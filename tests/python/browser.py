"""Headless Chromium, driven over its DevTools pipe with real mouse and keyboard events."""

import fcntl
import json
import os
import select
import shutil
import subprocess

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
CTRL = 2
TIMEOUT_SECONDS = 120


class Browser:
    """One tab. `faults` collects its exceptions and logged errors, and `requests` what it asks for."""

    def __init__(self, folder):
        commands, self._commands = os.pipe()
        self._replies, replies = os.pipe()

        def attach_pipes():
            # Chromium reads descriptor 3 and writes 4, either of which a pipe may now have.
            copies = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (commands, replies)]
            for number, copy in enumerate(copies, 3):
                os.dup2(copy, number)

        flags = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage"]
        flags += ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []  # as root it starts in no other way
        self._process = subprocess.Popen(
            [CHROMIUM, *flags, f"--user-data-dir={folder}", "about:blank"],
            preexec_fn=attach_pipes,
            close_fds=False,
            stderr=subprocess.DEVNULL,
        )
        os.close(commands)
        os.close(replies)
        self._unread, self._last_id, self._session, self._is_loaded = b"", 0, {}, False
        self.faults, self.requests = [], []
        tab = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call(f"{domain}.enable")

    def close(self):
        os.close(self._commands)  # which tells it to quit
        self._process.wait(TIMEOUT_SECONDS)
        os.close(self._replies)

    def open(self, path):
        metrics = {"width": 1400, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **metrics)
        self.faults, self.requests, self._is_loaded = [], [], False
        self._call("Page.navigate", url=path.as_uri())
        while not self._is_loaded:
            self._receive()
        self._settle()

    def evaluate(self, expression):
        reply = self._call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, (reply, self.faults)
        return reply["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.innerText)")

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def box(self, selector):
        """Scrolls to an element, and gives its x, y, width and height in the window."""
        found = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{found}.scrollIntoView({{block: 'nearest'}})")
        self._settle()
        return self.evaluate(f"(r => [r.x, r.y, r.width, r.height])({found}.getBoundingClientRect())")

    def click(self, selector):
        x, y, width, height = self.box(selector)
        self.click_at(x + width / 2, y + height / 2)

    def click_at(self, x, y):
        self.drag((x, y), (x, y))

    def drag(self, start, end):
        for kind, (x, y) in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            self._call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self._settle()

    def wheel(self, x, y, distance, modifiers=0):
        motion = {"deltaX": 0, "deltaY": distance, "modifiers": modifiers}
        self._call("Input.dispatchMouseEvent", type="mouseWheel", x=x, y=y, **motion)
        self._settle()

    def fill(self, selector, text):
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self._call("Input.insertText", text=text)
        self._settle()

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self._call("Input.dispatchKeyEvent", type=kind, key=key)
        self._settle()

    def _settle(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def _call(self, method, **parameters):
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._replies], [], [], TIMEOUT_SECONDS)[0], "Chromium does not answer"
            chunk = os.read(self._replies, 1 << 20)
            assert chunk, "Chromium has quit"
            self._unread += chunk
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        if event == "Page.loadEventFired":
            self._is_loaded = True
        elif event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event == "Runtime.exceptionThrown" or (
            event == "Log.entryAdded" and details["entry"]["level"] == "error"
        ):
            self.faults.append(details)
        return message
