"""The way to the host: its imports, JSON, and the two exceptions that cross it."""

import dataclasses
import datetime
import enum
import importlib
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

Reason = Literal[
    "tool_unavailable", "ambiguous_goal", "precondition_failed", "decision_required", "input_invalid", "internal_error"
]


def interface(name: str) -> Any:
    """The bindings of one import, which exist only while the agent is built."""
    return importlib.import_module(f"wit_world.imports.{name}")


host = interface("remit_agent_context")
types = interface("remit_agent_types")
bindings: Any = importlib.import_module("componentize_py_types")


class Blocked(Exception):
    """Ends the run as `blocked`, with a message that tells the caller what would help."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason: Reason = reason


class Failure(Exception):
    """A host call gave no result. Left uncaught, it blocks the run with the reason that fits."""

    def __init__(self, code: str, message: str, denied: bool = False) -> None:
        super().__init__(message)
        self.code, self.message, self.denied = code, message, denied

    @property
    def reason(self) -> Reason:
        if self.code in ("declined", "expired"):
            return "decision_required"
        if self.code in ("not_found", "http_404"):
            return "precondition_failed"
        if self.code in ("invalid_arguments", "outside_mount"):
            return "input_invalid"
        return "tool_unavailable" if self.denied else "internal_error"


def call(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except bindings.Err as error:
        raise Failure(**vars(error.value)) from None


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date):
        return value.isoformat()
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode
from_json = json.JSONDecoder().decode


def ungranted(name: str) -> str:
    return f"`{name}` is not granted to this agent; add it to the definition"


class Granted(type):
    """Makes a class the namespace of some grants."""

    if not TYPE_CHECKING:

        def __getattr__(cls, name):
            raise AttributeError(ungranted(f"{cls.__qualname__}.{name}"))
