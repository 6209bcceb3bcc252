"""One step that echoes 70 bytes, checkpointed to the SQLite file named by the argument."""

import sys
import uuid
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph


class State(TypedDict):
    message: str


def echo(state: State) -> State:
    return state


def main() -> None:
    graph = StateGraph(State).add_node("echo", echo).add_edge(START, "echo")
    with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
        thread = {"thread_id": str(uuid.uuid4())}
        state = State(message="x" * 70)
        print(graph.compile(checkpointer=saver).invoke(state, {"configurable": thread}))


if __name__ == "__main__":
    main()
