"""A tool-calling agent on the model at OPENAI_BASE_URL, checkpointed to the SQLite file named by the argument."""

import sys
import uuid

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver


def echo_read(text: str) -> str:
    """Gives back its argument."""
    return text


def main() -> None:
    with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
        model = ChatOpenAI(model="instant", use_responses_api=False)
        agent = create_agent(
            model, [echo_read], system_prompt="You repeat things.", checkpointer=saver
        )
        # The first conversation warms the process up, and the second is the one that is timed.
        for _ in range(2):
            thread = {"thread_id": str(uuid.uuid4())}
            agent.invoke(
                {"messages": [{"role": "user", "content": "Go."}]},
                {"configurable": thread, "recursion_limit": 100},
            )


if __name__ == "__main__":
    main()
