from remit import Blocked, tools

TEXT = "one step of a job, in a message that is seventy bytes long.."


def run(counts: dict[str, int]) -> dict[str, int]:
    for step in range(counts["reads"]):
        message = f"{step:06}: {TEXT}"
        if tools.echo.read(message) != message:
            raise Blocked("internal_error", f"step {step} came back changed")
    return counts
