"""Write Remit agents in Python.

An agent is the function `run` of `src/agent.py`. This package has a name for each thing that the definition grants:
`tools.TOOL.OPERATION`, `files.MOUNT`, `memory.TIER`, `agents.ID`, `model`, `decision` and `events`. What is not
granted has no name.
"""

from typing import TYPE_CHECKING

from ._calls import Answer as Answer
from ._calls import Report as Report
from ._calls import Ticket as Ticket
from ._calls import timer as timer
from ._calls import wait_all as wait_all
from ._calls import wait_any as wait_any
from ._files import Entry as Entry
from ._files import Hit as Hit
from ._files import Hits as Hits
from ._files import Listing as Listing
from ._grants import *
from ._host import Blocked as Blocked
from ._host import Failure as Failure
from ._host import Reason as Reason
from ._host import ungranted as _ungranted
from ._memory import Edge as Edge
from ._memory import Memory as Memory
from ._memory import Proposal as Proposal
from ._memory import Scope as Scope
from ._run import budget as budget
from ._run import context as context
from ._run import instructions as instructions
from ._run import log as log
from ._run import set_confidence as set_confidence

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in ("model", "decision", "events"):
            raise ImportError(_ungranted(name))
        raise AttributeError(f"module 'remit' has no attribute '{name}'")
