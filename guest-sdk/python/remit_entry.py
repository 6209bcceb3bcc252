"""Exports the agent's function as its task. The top level runs once, while the agent is built."""

import importlib
import inspect
import traceback
from typing import Any

from remit import _input, _run, _snapshot
from remit._host import Blocked, Failure, bindings, from_json, to_json

task: Any = importlib.import_module("wit_world.exports.task")
function: Any = getattr(importlib.import_module("agent"), "run", None)
if not callable(function):
    raise TypeError("src/agent.py has no function `run`, which is to take the input and return the result")
kinds = [_input.hints(function).get(name) for name in inspect.signature(function).parameters][:1]
asyncio: Any = inspect.iscoroutinefunction(function) and importlib.import_module("asyncio")
_snapshot.freeze()


def explain(error: BaseException) -> str:
    """The traceback from the agent's first frame on, with the paths that its author knows."""
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith(_snapshot.SOURCES):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    for folder, name in ((_snapshot.SOURCES, "src/"), (_snapshot.PACKAGES, ""), ("/2/", ""), ("/python/", "")):
        text = text.replace(f'File "{folder}', f'File "{name}')
    return text.encode(errors="replace").decode()


class Task:
    def run(self, request: Any) -> Any:
        _snapshot.seal()
        _run.request["context"] = request.context
        try:
            result = function(*(_input.fit(from_json(request.input), kind) for kind in kinds))
            output = to_json(asyncio.run(result) if asyncio else result)
            return task.Completion(output, to_json(_run.quality) if _run.quality else None)
        except (Blocked, Failure) as error:
            stop = task.Stop("blocked", error.reason, str(error))
        except BaseException as error:  # noqa: BLE001
            stop = task.Stop("failed", None, explain(error))
        raise bindings.Err(stop)
