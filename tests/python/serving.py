"""A running `headrace serve`, on a port of its own, and the tiny model that the server's tests give it."""

import http.client
import json
import os
import socket
import subprocess
import threading

from support import CLI, Cli
from talkers import write_adapter
from tiny_llm import write_model, write_safetensors

# A reply of no set length runs to the end of this, and so lasts far longer than any test.
CONTEXT = 1 << 16
MODELS = ("tiny", "pirate", "poet")
PATIENCE = 120  # seconds, after which a test fails instead of hanging

HELLO = [{"role": "user", "content": "Hello there"}]
GREEDY = {"temperature": 0}


def write_files(folder):
    """tiny.hrp and two adapters. The model's likeliest token is never a special one, so it never stops."""
    model = write_model(folder / "tiny", "qwen2", max_position_embeddings=CONTEXT)
    model.weights["lm_head.weight"][model.tokenizer.token_to_id("<|endoftext|>") :] = 0
    write_safetensors(model.folder / "model.safetensors", model.weights)
    for seed, name in enumerate(MODELS[1:]):
        write_adapter(folder / name, model, seed)
    Cli(folder)("compile", "tiny", "--target", "cpu", "--context-length", CONTEXT, "-o", "tiny.hrp")
    return folder


class Served:
    """It must end with status 0 when the block does."""

    def __init__(self, folder, *arguments, env=None, model="tiny.hrp", adapters=MODELS[1:]):
        loras = [word for name in adapters for word in ("--lora", f"{name}={name}")]
        flags = ["--port", "0", "--threads", "1", "--json", "-v"]
        inherited = {name: value for name, value in os.environ.items() if name != "HEADRACE_API_KEY"}
        self.process = subprocess.Popen(
            [CLI, "serve", model, *loras, *flags, *arguments],
            cwd=folder,
            env=inherited | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.log, self._logged = [], threading.Condition()
        self._reader = threading.Thread(target=self._read_log)
        self._reader.start()
        line = self.process.stdout.readline()
        if not line:
            self._reader.join()
            raise AssertionError("".join(self.log))
        self.started = json.loads(line)
        self.port = self.started["port"]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        self._reader.join()
        self.process.stdout.close()
        assert self.process.returncode == 0, "".join(self.log[-5:])
        assert not self.count("error[")

    def _read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                with self._logged:
                    self.log.append(line)
                    self._logged.notify_all()

    def count(self, text):
        return sum(text in line for line in self.log)

    def wait_for_log(self, text, count=1):
        with self._logged:
            assert self._logged.wait_for(lambda: self.count(text) >= count, PATIENCE), self.log[-5:]

    def begin(self, path, body=None, *, method=None, headers=None):
        """Sends a request, and leaves its reply unread. A dict goes as JSON, and an iterator in chunks."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
        return connection

    def ask(self, *arguments, **keywords):
        return finish(self.begin(*arguments, **keywords))

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def send(self, data):
        """For what an HTTP client would not send."""
        with self.connect() as connection:
            connection.sendall(data)
            return Answer.of(connection)

    def occupy(self):
        """A stream that has the model until it is closed."""
        stream = self.enqueue(chat(num_predict=-1) | {"stream": True}).getresponse()
        assert json.loads(stream.readline())["done"] is False
        return stream

    def enqueue(self, body, path="/api/chat"):
        """The log must have caught up with earlier requests, or their lines would pass for this one's."""
        before = self.count(": queued")
        connection = self.begin(path, body)
        self.wait_for_log(": queued", before + 1)
        return connection

    def status_field(self, name):
        with open(f"/proc/{self.process.pid}/status") as lines:
            return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


class Answer:
    def __init__(self, response):
        with response:
            self.status, self.headers, self.body = response.status, response.headers, response.read()

    @staticmethod
    def of(connection):
        response = http.client.HTTPResponse(connection)
        response.begin()
        return Answer(response)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def content(self):
        """Of an answer from /api/chat, streamed or not."""
        assert self.status == 200, self.body
        return "".join(json.loads(line)["message"]["content"] for line in self.body.splitlines())

    def refuses(self, status, says):
        assert self.status == status, self.body
        error = self.json["error"]
        assert says in (error if isinstance(error, str) else error["message"])
        return error


def finish(connection):
    return Answer(connection.getresponse())


def chat(model="tiny", messages=HELLO, **options):
    """A body for /api/chat."""
    options = GREEDY | {"num_predict": 8} | options
    return {"model": model, "messages": messages, "stream": False, "options": options}


def completion(model="tiny", **fields):
    """A body for /v1/chat/completions."""
    return {"model": model, "messages": HELLO, "max_tokens": 8} | GREEDY | fields
