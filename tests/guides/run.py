"""Follows each guide's `sh` blocks with a real binary, in an empty home, as guides.toml directs.

Usage: run.py REMIT [PAGE...]
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
FENCED = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
SHELLS = {"sh", "bash", "shell", "console"}
# Enough to build a Rust agent, and no provider's key.
INHERITED = ("CARGO_", "RUSTUP_", "SSL_CERT_")
TIMEOUT_SECONDS = 180


class Failure(Exception):
    """A guide, or its table, is not true."""


@dataclass
class Step:
    """How to run one command. guides.toml explains the fields."""

    skip: str = ""
    before: list[str] = field(default_factory=list)
    replace: dict[str, str] = field(default_factory=dict)
    status: int = 0
    says: str = ""
    shows: str = ""
    varies: str = ""
    keep: str = ""


class Page:
    """A Markdown file's fenced blocks."""

    def __init__(self, path: Path) -> None:
        self.blocks: list[tuple[str, str]] = FENCED.findall(path.read_text())

    def block(self, text: str) -> str:
        found = [block for _, block in self.blocks if text in block]
        if len(found) != 1:
            raise Failure(f"{len(found)} blocks hold `{text}`, and one should")
        return found[0]

    def commands(self) -> Iterator[str]:
        """Each command without its comment. One goes on past a backslash, or to the end of a quotation."""
        command = ""
        for line in (line for language, block in self.blocks if language in SHELLS for line in block.splitlines()):
            command += re.sub(r"(^|\s+)# .*", "", line)
            try:
                words = shlex.split(command)
            except ValueError:
                command += "\n"
                continue
            if words:
                yield command.strip()
            command = ""
        if command:
            raise Failure(f"this command does not end: {command}")


class Reader:
    """Someone with an empty home, whose variables last from one command to the next."""

    def __init__(self, remit: Path, stack: ExitStack) -> None:
        self.stack = stack
        self.home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="remit-guide-")))
        self.work = shutil.copytree(HERE / "fixtures", self.home / "work")
        (self.home / "remit").symlink_to(remit)
        self.env = {
            "CARGO_HOME": str(Path.home() / ".cargo"),
            "RUSTUP_HOME": str(Path.home() / ".rustup"),
            **{name: value for name, value in os.environ.items() if name.startswith(INHERITED)},
            "PATH": f"{self.home}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "USER": "ada",
            "REPOSITORY": str(REPOSITORY),
        }
        model = self.start([sys.executable, str(REPOSITORY / "tests/support/model.py")], "model.log")
        self.env |= {"MODEL_PID": str(model.pid), "MODEL_PORT": self.wait_for(model, "model.log", r"^(\d+)\n")}
        self.write("~/.config/remit/remit.toml", Template((HERE / "remit.toml").read_text()).substitute(self.env))

    def write(self, name: str, text: str) -> None:
        path = self.work / name.replace("~", str(self.home))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(text)

    def start(self, arguments: list[str], log: str) -> subprocess.Popen[bytes]:
        """Starts a process group that ends with the guide, and writes all that it prints to `log`."""
        with (self.home / log).open("w") as file:
            process = subprocess.Popen(
                arguments,
                cwd=self.work,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                process_group=0,
            )

        def end() -> None:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

        self.stack.callback(end)
        return process

    def wait_for(self, process: subprocess.Popen[bytes], log: str, pattern: str) -> str:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (found := re.search(pattern, printed := (self.home / log).read_text())):
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{process.args!r} did not start:\n{printed}")
            time.sleep(0.02)
        return found[1]

    def run(self, command: str, status: int = 0) -> str:
        """Gives the standard output. `remit serve` stays in the background, with its address in SERVER."""
        if command.startswith("remit serve"):
            server = self.start(["bash", "-c", command], "server.log")
            self.env["SERVER"] = self.wait_for(server, "server.log", r"Listening on (\S+)\n")
            return ""
        script = f"trap 'env -0 >~/env' EXIT\n{{\n{command}\n}} >~/stdout"
        process = self.start(["bash", "-aeuo", "pipefail", "-c", script], "stderr")
        ended = process.wait(TIMEOUT_SECONDS)
        stdout, stderr, variables = ((self.home / name).read_text() for name in ("stdout", "stderr", "env"))
        if ended != status:
            raise Failure(f"`{command}` exited with {ended}, not {status}:\n{stdout}{stderr}")
        self.env = dict(variable.split("=", 1) for variable in variables.split("\0") if variable)
        return stdout

    def follow(self, page: Page, command: str, step: Step) -> None:
        for preparation in step.before:
            self.run(preparation)
        for placeholder, value in step.replace.items():
            if placeholder not in command:
                raise Failure(f"`{command}` has no `{placeholder}` to replace")
            command = command.replace(placeholder, value)
        stdout = self.run(command, step.status)
        if step.says not in stdout:
            raise Failure(f"`{command}` does not say `{step.says}`:\n{stdout}")
        if step.shows:
            shown = page.block(step.shows).strip()
            parts = shown.split(step.varies) if step.varies else [shown]
            if not re.search(r"\w+".join(map(re.escape, parts)), stdout):
                raise Failure(f"`{command}` prints\n{stdout}\nand the guide shows\n{shown}")
        if step.keep:
            self.env[step.keep] = stdout.strip()


def plan(page: Page, steps: dict[str, Step]) -> list[tuple[str, Step]]:
    """Pairs each command with the step whose key is the longest start of it. A `skip` excuses only one."""
    planned, unused = [], set(steps)
    for command in page.commands():
        key = max(filter(command.startswith, steps), key=len, default=None)
        if key is None or (steps[key].skip and key not in unused):
            raise Failure(f"guides.toml neither runs nor skips `{command}`")
        planned.append((command, steps[key]))
        unused.discard(key)
    if unused:
        raise Failure(f"guides.toml has steps for commands that are gone: {sorted(unused)}")
    return planned


def main(remit: str, *only: str) -> int:
    table = tomllib.loads((HERE / "guides.toml").read_text())
    paths = {path.name: path for path in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]}
    failed = False
    for name in only or sorted(paths.keys() | table.keys()):
        began, entries = time.monotonic(), table.get(name, {})
        files = entries.pop("files", {})
        try:
            page = Page(paths.get(name, REPOSITORY / "docs" / name))
            planned = plan(page, {key: Step(**entry) for key, entry in entries.items()})
            if not planned:
                continue
            followed = [(command, step) for command, step in planned if not step.skip]
            with ExitStack() as stack:
                reader = Reader(Path(remit).resolve(), stack)
                for file, text in files.items():
                    reader.write(file, page.block(text))
                for command, step in followed:
                    reader.follow(page, command, step)
            print(f"ok      {name}: {len(followed)} of {len(planned)} commands, {time.monotonic() - began:.1f} s")
        except (Failure, OSError, subprocess.TimeoutExpired) as failure:
            failed = True
            print(f"FAILED  {name}: {failure}")
    return int(failed)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that what was started is ended.
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
