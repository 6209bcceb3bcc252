"""Fits an agent's input to the type that its function declares."""

import dataclasses
import enum
import functools
import types
import typing
from typing import Any

from ._host import Blocked

hints = functools.cache(typing.get_type_hints)
_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false", type(None): "null"}


def _misfit(path: str, fault: str) -> Blocked:
    return Blocked("input_invalid", f"the input does not fit: `{path}` {fault}")


def _expect(holds: bool, path: str, wanted: str) -> None:
    if not holds:
        raise _misfit(path, f"is not {wanted}")


def fit(value: Any, kind: Any, path: str = "input") -> Any:
    """`value` as a `kind`. A type that JSON has no form for takes the value as it is."""
    origin, members = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        misfits = []
        for member in members:
            try:
                return fit(value, member, path)
            except Blocked as misfit:
                misfits.append(misfit)
        raise misfits[0]
    if dataclasses.is_dataclass(kind):
        return _instance(value, kind, path)
    if origin is list:
        _expect(isinstance(value, list), path, "a list")
        return [fit(item, members[0], f"{path}[{at}]") for at, item in enumerate(value)] if members else value
    if origin is dict or typing.is_typeddict(kind):
        _expect(isinstance(value, dict), path, "an object")
        return {key: fit(item, members[1], f"{path}.{key}") for key, item in value.items()} if members else value
    if isinstance(kind, enum.EnumType):
        return origin(_choice(value, [each.value for each in origin], path))
    if origin is typing.Literal:
        return _choice(value, list(members), path)
    if origin in _NAMES:
        _expect(type(value) is origin or (origin is float and type(value) is int), path, _NAMES[origin])
    return value


def _choice(value: Any, choices: list[Any], path: str) -> Any:
    _expect(value in choices, path, f"one of {', '.join(map(str, choices))}")
    return value


def _instance(value: Any, kind: Any, path: str) -> Any:
    _expect(isinstance(value, dict), path, "an object")
    given = {}
    for field in dataclasses.fields(kind):
        if field.name in value and field.init:
            given[field.name] = fit(value[field.name], hints(kind)[field.name], f"{path}.{field.name}")
        elif field.init and field.default is field.default_factory is dataclasses.MISSING:
            raise _misfit(f"{path}.{field.name}", "is missing")
    return kind(**given)
