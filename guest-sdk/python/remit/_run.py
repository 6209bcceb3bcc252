"""What every agent has. The clock, sleep, randomness and `print` are the standard library's own."""

from typing import Any

from ._host import call, from_json, host

request: dict[str, str] = {}
quality: dict[str, float] = {}


def log(message: object, level: str = "info") -> None:
    """Records a message in the run's timeline."""
    host.log(level, str(message))


def context() -> Any:
    """The context that the caller gave the run, which has passed `context_requirements_schema`."""
    return from_json(request["context"])


def set_confidence(confidence: float) -> None:
    """Says how sure the agent is of the result that it is about to return."""
    quality["confidence"] = confidence


def budget() -> dict[str, float]:
    """What is left of each budget, by its key in `runtime_policy`."""
    return dict(from_json(host.budget()))


def instructions() -> str:
    """The agent's system prompt: its layers and instructions, with their placeholders filled."""
    return str(from_json(call(host.brief)).get("system") or "")
