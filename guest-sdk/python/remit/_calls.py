"""Slow calls: start several, then wait for them together."""

import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ._host import Failure, bindings, call, from_json, host, to_json
from ._run import instructions

T = TypeVar("T")
Arguments = TypeVar("Arguments")


class Ticket(Generic[T]):
    """A queued call. The first wait on any ticket sets all queued calls going. It can also be awaited."""

    def __init__(self, number: int, convert: Callable[[str], T] = from_json) -> None:
        self.number = number
        self._convert = convert
        self._reply: Any = None

    def wait(self) -> T:
        """Waits for the reply. Raises `Failure` where there is none."""
        if self._reply is None:
            self._reply = host.wait([self.number]).reply
        if isinstance(self._reply, bindings.Err):
            raise Failure(**vars(self._reply.value))
        return self._convert(self._reply.value)

    def __await__(self) -> Generator[Any, None, T]:
        from ._loop import finished

        yield from finished(self).__await__()
        return self.wait()


def wait_all(tickets: Iterable[Ticket[T]]) -> list[T]:
    """Waits for all of `tickets`, which run concurrently. The replies come in the same order."""
    return [ticket.wait() for ticket in list(tickets)]


def wait_any(tickets: Iterable[Ticket[T]]) -> Ticket[T]:
    """Gives one of `tickets` that has finished, whose `wait` then returns at once."""
    numbered = {ticket.number: ticket for ticket in tickets}
    for ticket in numbered.values():
        if ticket._reply is not None:
            return ticket
    if not numbered:
        raise ValueError("there is no ticket to wait for")
    finished = host.wait(list(numbered))
    numbered[finished.ticket]._reply = finished.reply
    return numbered[finished.ticket]


def timer(seconds: float) -> Ticket[Any]:
    """A ticket that finishes with `None` after `seconds`. It can stand among any other tickets."""
    return Ticket(host.start_timer(max(0, math.ceil(seconds * 1000))))


class Import:
    def __init__(self, bound: Any) -> None:
        self._bound = bound


class Operation(Import, Generic[Arguments, T]):
    """One operation of a tool."""

    def __call__(self, arguments: Arguments | None = None) -> T:
        """Makes the call and waits for its reply."""
        return self.start(arguments).wait()

    def start(self, arguments: Arguments | None = None) -> Ticket[T]:
        """Queues the call, to run beside the others that are queued before the next wait."""
        return Ticket(self._bound.start(to_json({} if arguments is None else arguments)))


class Model(Operation[dict[str, Any], dict[str, Any]]):
    """A language model. Calling it takes a whole request."""

    def ask(self, question: str) -> str:
        """Asks one question under the agent's instructions, and gives the text of the whole reply."""
        messages = [{"role": "system", "content": instructions()}, {"role": "user", "content": question}]
        reply = self({"messages": messages})
        if reply["finish"] != "stop":
            raise Failure(reply["finish"], f"the model did not finish: {reply['finish']}")
        return str(reply["message"].get("content") or "")


@dataclass(frozen=True)
class Answer:
    """What a person said."""

    approved: bool
    answer: str | None
    by: str


class Decision(Import):
    """The people on the definition's `escalation_path`."""

    def __call__(self, question: object) -> Answer:
        """Asks, and returns once someone has answered. The run is parked meanwhile."""
        return self.start(question).wait()

    def start(self, question: object) -> Ticket[Answer]:
        """Queues the question."""
        return Ticket(self._bound.start(to_json(question)), lambda reply: Answer(**from_json(reply)))


@dataclass(frozen=True)
class Report:
    """What an agent that completed its work says. Any other outcome is a `Failure`, with that as its code."""

    run: str
    result: Any
    quality: Any


def _report(reply: str) -> Report:
    fields = from_json(reply)
    return Report(fields.get("run", ""), fields.get("result"), fields.get("quality"))


class Agent(Import):
    """Another agent. Each call is a run of its own, on a share of this one's budget."""

    def __call__(self, input: object) -> Any:
        """Runs the agent on `input`, and waits for its result."""
        return self.start(input).wait().result

    def start(
        self, input: object, *, context: object = None, task: str | None = None, handover: bool = False
    ) -> Ticket[Report]:
        """Queues a run. `task` is its class, and `handover` passes this run's thread on to it."""
        given = {key: value for key, value in (("context", context), ("task", task)) if value is not None}
        return Ticket(self._bound.start(to_json({"input": input, **given, "handover": handover})), _report)

    def trust(self, task: str | None = None) -> float:
        """How good its record at the class `task` is, from 0 to 1."""
        return Ticket(self._bound.start(to_json({"trust": True, "task": task})), float).wait()


class Events(Import):
    """The definition's `emitted_events`."""

    def emit(self, name: str, payload: object) -> None:
        """Records an event."""
        call(self._bound.emit, name, to_json(payload))
