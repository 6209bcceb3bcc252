"""An event loop for asyncio that waits on the host's tickets where another would wait on sockets."""

import asyncio
import time
from typing import Any

from ._calls import Ticket, timer, wait_any

_awaited: dict[Ticket[Any], asyncio.Event] = {}


async def finished(ticket: Ticket[Any]) -> None:
    if ticket._reply is None:
        await _awaited.setdefault(ticket, asyncio.Event()).wait()


class Loop(asyncio.BaseEventLoop):
    """Each reading of the clock is a record, so the loop reads it only while it has a timer."""

    _scheduled: list[asyncio.TimerHandle]

    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self._ahead = 0.0
        self._skips_reading = False

    def time(self) -> float:
        if self._skips_reading:
            self._skips_reading = False
            return 0.0
        return time.monotonic() + self._ahead

    def select(self, timeout: float | None) -> list[object]:
        if timeout != 0:
            if timeout is None and not _awaited:
                raise RuntimeError("every task is waiting, and for nothing that the host can finish")
            alarm = [] if timeout is None else [timer(timeout)]
            first = wait_any([*_awaited, *alarm])
            if first in _awaited:
                _awaited.pop(first).set()
            else:
                # A timer that has rung is due, whatever a test's clock says.
                self._ahead += max(0.0, self._scheduled[0].when() - self.time())
        self._skips_reading = not self._scheduled
        return []

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass


asyncio.new_event_loop = asyncio.events.new_event_loop = Loop
