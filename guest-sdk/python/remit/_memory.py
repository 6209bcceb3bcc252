"""The functions of each granted memory tier. Those that propose give the proposal's id."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from ._host import call, from_json, to_json, types

Scope = Literal["session", "agent", "subject", "tenant"]
Direction = Literal["outgoing", "incoming", "both"]

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Memory:
    """A record of a memory tier. `at` is the time that it speaks of."""

    id: str
    key: str | None
    text: str
    value: Any
    version: int
    at: datetime
    subject: str | None
    run: str | None
    proposer: str
    committer: str


@dataclass(frozen=True)
class Edge:
    """A record of the graph tier."""

    id: str
    source: str
    relation: str
    target: str
    value: Any


@dataclass(frozen=True)
class Proposal:
    """A proposal, as the curator is shown it."""

    tier: str
    scope: Scope
    retention: str
    is_duplicate: bool
    content: Memory


def _scoped(function: Any, *arguments: object, scope: Scope | None) -> Any:
    return call(function, *arguments, _scope(scope))


def _scope(scope: Scope | None) -> Any:
    return scope and types.Scope[scope.upper()]


def _optional(value: object) -> str | None:
    return None if value is None else to_json(value)


def _micros(time: datetime) -> int:
    return (time.astimezone(UTC) - _EPOCH) // _MICROSECOND


def _memory(record: Any) -> Memory:
    value, at = from_json(record.value or "null"), _EPOCH + record.at * _MICROSECOND
    return Memory(**{**vars(record), "value": value, "at": at})


def _one(record: Any) -> Memory | None:
    return None if record is None else _memory(record)


def _all(records: list[Any]) -> list[Memory]:
    return [_memory(record) for record in records]


def _edges(edges: list[Any]) -> list[Edge]:
    return [Edge(**{**vars(edge), "value": from_json(edge.value or "null")}) for edge in edges]


class Tier:
    _read: Any
    _propose: Any


class WorkingRead(Tier):
    def get(self, key: str) -> Any:
        """The value under a key, or `None`."""
        return from_json(call(self._read.get, key) or "null")

    def keys(self, limit: int = 100) -> list[str]:
        """The keys that have a value, the latest first."""
        return list(call(self._read.keys, limit))


class WorkingPropose(Tier):
    def set(self, key: str, value: object) -> None:
        """Sets the value under a key."""
        call(self._propose.set, key, to_json(value))

    def remove(self, key: str) -> None:
        """Removes the value under a key."""
        call(self._propose.set, key, None)


class CanonicalRead(Tier):
    def get(self, key: str, version: int | None = None, *, scope: Scope | None = None) -> Memory | None:
        """A version of a record, by default the latest."""
        return _one(_scoped(self._read.get, key, version, scope=scope))


class CanonicalPropose(Tier):
    def propose(self, key: str, value: object, replaces: int, *, scope: Scope | None = None) -> str:
        """Proposes the version after `replaces`, which is 0 for a new key."""
        return str(_scoped(self._propose.propose, key, to_json(value), replaces, scope=scope))


class SemanticRead(Tier):
    def search(self, query: str, limit: int = 10, *, scope: Scope | None = None) -> list[Memory]:
        """The best matches for plain text, the best first."""
        return _all(_scoped(self._read.search, query, limit, scope=scope))


class Recent(Tier):
    def recent(self, limit: int = 10, *, scope: Scope | None = None) -> list[Memory]:
        """The latest records first."""
        return _all(_scoped(self._read.recent, limit, scope=scope))


class NotesRead(SemanticRead, Recent):
    def get(self, key: str, *, scope: Scope | None = None) -> Memory | None:
        """The latest record with this key."""
        return _one(_scoped(self._read.get, key, scope=scope))


class NotesPropose(Tier):
    def propose(self, text: str, *, key: str | None = None, value: object = None, scope: Scope | None = None) -> str:
        """Proposes a text. A value is kept beside it, and not searched."""
        return str(_scoped(self._propose.propose, key, text, _optional(value), scope=scope))


class GraphRead(Tier):
    def neighbours(
        self,
        node: str,
        relation: str | None = None,
        direction: Direction = "outgoing",
        limit: int = 10,
        *,
        scope: Scope | None = None,
    ) -> list[Edge]:
        """A node's edges, the latest first."""
        way = types.Direction[direction.upper()]
        return _edges(_scoped(self._read.neighbours, node, relation, way, limit, scope=scope))

    def path(
        self,
        source: str,
        target: str,
        direction: Direction = "outgoing",
        max_hops: int = 4,
        *,
        scope: Scope | None = None,
    ) -> list[Edge]:
        """A shortest path of at most `max_hops` edges; empty where there is none."""
        way = types.Direction[direction.upper()]
        return _edges(_scoped(self._read.path, source, target, way, max_hops, scope=scope))


class GraphPropose(Tier):
    def propose(
        self, source: str, relation: str, target: str, value: object = None, *, scope: Scope | None = None
    ) -> str:
        """Proposes an edge."""
        return str(_scoped(self._propose.propose, source, relation, target, _optional(value), scope=scope))


class TemporalRead(Tier):
    def range(
        self, series: str, since: datetime, until: datetime, limit: int = 100, *, scope: Scope | None = None
    ) -> list[Memory]:
        """The values from `since` and before `until`, the earliest first."""
        return _all(_scoped(self._read.range, series, _micros(since), _micros(until), limit, scope=scope))

    def as_of(self, series: str, at: datetime, *, scope: Scope | None = None) -> Memory | None:
        """The last value at or before a time."""
        return _one(_scoped(self._read.as_of, series, _micros(at), scope=scope))


class TemporalPropose(Tier):
    def propose(self, series: str, value: object, at: datetime | None = None, *, scope: Scope | None = None) -> str:
        """Proposes the value of a series at a time, or else now."""
        return str(_scoped(self._propose.propose, series, to_json(value), at and _micros(at), scope=scope))


class AuditRead(Recent):
    def journal(self, limit: int = 10, *, scope: Scope | None = None) -> list[dict[str, Any]]:
        """The latest journal records of the runs in scope, without their payloads."""
        return list(from_json(_scoped(self._read.journal, limit, scope=scope)))


class Forget:
    _forget: Any

    def forget(self, memory_id: str) -> str:
        """Once policy or a person allows it, proposes that a record be erased."""
        return str(call(self._forget.forget, memory_id))


class Curate:
    _commit: Any

    def next(self, after: str | None = None) -> Proposal | None:
        """The next undecided proposal after the one with this id."""
        found = call(self._commit.next, after)
        if found is None:
            return None
        return Proposal(**{**vars(found), "scope": found.scope.name.lower(), "content": _memory(found.content)})

    def commit(self, proposal_id: str, *, scope: Scope | None = None, days: int | None = None) -> None:
        """Commits a proposal. A scope or a number of days can only narrow it."""
        call(self._commit.commit, proposal_id, _scope(scope), days)

    def merge(self, proposal_id: str) -> None:
        """Drops a duplicate, and keeps the record that it repeats for as long as it would have been kept."""
        call(self._commit.merge, proposal_id)

    def reject(self, proposal_id: str, reason: str) -> None:
        """Drops a proposal."""
        call(self._commit.reject, proposal_id, reason)
