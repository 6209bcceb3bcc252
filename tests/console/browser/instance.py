"""A throw-away `remit serve`, the model that it talks to, and a browser to look at it with."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


class Instance(ExitStack):
    """Has `config`, and a default model whose next message `script` gives for each request."""

    def __init__(self, config, script):
        super().__init__()
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="remit-console-")))
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("REMIT_")}
        self.env |= {"REMIT_CONFIG": str(self.home / "remit.toml"), "REMIT_DATA": str(self.home / "data")}
        route = f'api = "openai-chat"\nbase_url = "{self.model(script)}"\nmodel = "scripted"'
        self.write("remit.toml", f"{config}\n[models.default]\n{route}\nprice = {{ input = 3, output = 15 }}\n")

    def model(self, script):
        class Model(BaseHTTPRequestHandler):
            def do_POST(self):
                asked = self.rfile.read(int(self.headers["content-length"]))
                choice = {"message": {"role": "assistant", **script(json.loads(asked))}, "finish_reason": "stop"}
                usage = {"prompt_tokens": len(asked) // 3, "completion_tokens": len(json.dumps(choice)) // 3}
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [choice], "usage": usage}).encode())

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Model))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}/v1"

    def write(self, name, text):
        (self.home / name).write_text(text)

    def remit(self, *arguments):
        command = [os.environ["REMIT"], *arguments]
        return subprocess.check_output(command, env=self.env, cwd=self.home, text=True).strip()

    def serve(self):
        """Starts a node, and gives its address."""
        command = [os.environ["REMIT"], "serve", "--listen", "127.0.0.1:0"]
        node = subprocess.Popen(command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        self.enter_context(node)
        self.callback(node.kill)
        return next(line.split()[-1] for line in node.stderr if line.startswith("Listening on"))

    def browser(self):
        program = os.environ.get("REMIT_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
        if not program:
            raise RuntimeError("install Chromium, or set REMIT_CHROMIUM to it")
        browser = self.enter_context(sync_playwright()).chromium.launch(executable_path=program, args=OFFLINE)
        self.callback(browser.close)
        return browser


def calls(request, operation, arguments):
    """A message that calls the tool whose name ends with `operation`."""
    name = next(name for tool in request["tools"] if (name := tool["function"]["name"]).endswith(operation))
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"tool_calls": [{"type": "function", "function": function}]}
