from dataclasses import dataclass

import remit


@dataclass
class Input:
    name: str = "world"


def run(input: Input) -> dict[str, str]:
    if not input.name:
        raise remit.Blocked("input_invalid", "the name is empty")
    return {"greeting": f"Hello, {input.name}!"}
