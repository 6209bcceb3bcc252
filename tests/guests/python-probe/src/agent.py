"""Does the deed that its input names. The JavaScript probe has the same ones, where JavaScript can."""

import asyncio
import os
import random
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import remit
from remit import agents, decision, events, files, memory, model, tools


@dataclass
class Input:
    deed: str
    port: int = 0
    paths: list[str] = field(default_factory=list)


def outcome(attempt: Callable[[], object]) -> object:
    try:
        return attempt()
    except remit.Failure as failure:
        return [failure.code, failure.denied]
    except OSError:
        return "refused"


def reach_out(input: Input) -> object:
    return {
        "socket": outcome(lambda: socket.socket().connect(("127.0.0.1", input.port))),
        "name": outcome(lambda: socket.getaddrinfo("localhost", input.port)),
        "read": outcome(Path(input.paths[0]).read_text),
        "write": outcome(lambda: Path(input.paths[1]).write_text("out")),
        "environment": os.environ.get("PROBE_SECRET"),
        "subprocess": outcome(lambda: subprocess.run(["touch", input.paths[1]], check=False)),
        "stdin": outcome(lambda: sys.stdin.readline() or "refused"),
    }


def park(_: Input) -> object:
    seen = [time.time(), random.random(), str(uuid.uuid4())]
    time.sleep(0.02)
    print("seen", seen[2])
    return {"seen": seen, "slept": time.time() - seen[0] >= 0.02, "answer": decision("Go on?").answer}  # type: ignore[operator]


def together(_: Input) -> object:
    async def gather() -> list[Any]:
        first = await asyncio.gather(*(tools.api.post.start({"n": n}) for n in range(3)))
        try:
            await asyncio.wait_for(asyncio.sleep(600), 0.01)
        except TimeoutError:
            return [*first, "late"]
        return first

    quick = tools.api.get.start("quick")
    assert remit.wait_any([remit.timer(600), quick]) is quick
    assert remit.wait_all(tools.api.get.start(n) for n in range(2)) == [0, 1]
    return asyncio.run(gather())


def capabilities(_: Input) -> object:
    files.working.write("a/é.txt", "\ufeffone\ntwo")
    events.emit("probed", {"n": 1})
    remit.set_confidence(0.5)
    remit.log("done", "warn")
    return {
        "text": files.working.read_text("a/é.txt"),
        "bytes": list(files.working.read_bytes("a/é.txt", 3, 2)),
        "listed": files.working.list(glob="*.txt").entries,
        "found": files.working.search("a", "tw").hits,
        "size": files.working.stat("a/é.txt").size,
        "gone": outcome(lambda: [files.working.remove("a/é.txt"), files.working.stat("a/é.txt")]),  # type: ignore[func-returns-value]
        "outside": outcome(lambda: files.working.read_text("../x")),
        "context": remit.context(),
        "calls": remit.budget()["call_budget"] < 10000,
        "said": model.ask("Well?"),
        "helped": agents.helper({"n": 1}),
        "report": agents.helper.start(2, task="sum").wait().quality,
        "trust": agents.helper.trust("sum"),
    }


def remember(_: Input) -> object:
    memory.working.set("k", [1])
    memory.canonical.propose("limit", 5, 0)
    memory.semantic.propose("bearings wear out")
    memory.episodic.propose("a visit", key="last", value={"n": 1})
    memory.graph.propose("a", "knows", "b", 7)
    memory.temporal.propose("stock", 3, datetime.fromtimestamp(1000, UTC))
    memory.audit.propose("checked")
    return [memory.working.get("k"), memory.working.keys()]


def recall(_: Input) -> object:
    then = datetime.fromtimestamp(1000, UTC)
    limit, last, stock = (
        memory.canonical.get("limit"),
        memory.episodic.get("last"),
        memory.temporal.as_of("stock", then),
    )
    assert limit and last and stock
    return [
        [limit.value, limit.version],
        [each.text for each in memory.semantic.search("bearing") + memory.episodic.recent() + memory.audit.recent()],
        last.value,
        [edge.value for edge in memory.graph.neighbours("a") + memory.graph.path("b", "a", "both", scope="agent")],
        [stock.at.timestamp() == 1000, len(memory.temporal.range("stock", then, then + timedelta(1)))],
        len(memory.audit.journal(1)),
    ]


def use_a_package(_: Input) -> object:
    from packaging.version import Version

    return [Version("1.10.0") > Version("1.9.0"), datetime.strptime("2030-01-02 +0000", "%Y-%m-%d %z").day]


def crash(_: Input) -> object:
    raise ValueError("the shelf is empty")


def be_refused(_: Input) -> object:
    return files.working.read_text("missing")


def overstep(_: Input) -> object:
    return tools.api.delete({})  # type: ignore[attr-defined]


def recurse(input: Input) -> object:
    return recurse(input)


def descend(_: Input) -> object:
    def depth(left: int) -> int:
        return left and 1 + depth(left - 1)

    return depth(remit.context()["depth"])


def run(input: Input) -> object:
    return globals()[input.deed](input)
