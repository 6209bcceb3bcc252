"""Usage: agent.py CHECKPOINT_FILE CONVERSATIONS, with the model at OPENAI_BASE_URL."""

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
        for _ in range(int(sys.argv[2])):
            thread = {"thread_id": str(uuid.uuid4())}
            agent.invoke(
                {"messages": [{"role": "user", "content": "Go."}]},
                {"configurable": thread, "recursion_limit": 100},
            )


if __name__ == "__main__":
    main()
