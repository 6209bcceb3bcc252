"""Drives the probe's endpoint with the official A2A client."""

import asyncio
import os
import subprocess
import sys
import uuid

import httpx
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, new_data_part
from a2a.types import TaskState
from a2a.utils.errors import InvalidParamsError, TaskNotCancelableError, TaskNotFoundError

URL, PATH, PEER, REVIEWER = sys.argv[1:]


def request(steps, metadata=None, **configuration):
    message = types.Message(
        message_id=str(uuid.uuid4()),
        role=types.Role.ROLE_USER,
        parts=[new_data_part(steps)],
        metadata={"correlationId": "po-7"} if metadata is None else metadata,
    )
    return types.SendMessageRequest(message=message, configuration=configuration)


async def send(client, *arguments, **configuration):
    [reply] = [reply async for reply in client.send_message(request(*arguments, **configuration))]
    return reply.task


async def raises(kind, call):
    try:
        await call
    except kind:
        return
    raise AssertionError(f"there was no {kind.__name__}")


async def blocking(client):
    task = await send(client, [{"get": {"part": "bolt", "cost": 3}}, {"sleep": 1}])
    assert task.status.state == TaskState.TASK_STATE_COMPLETED and task.metadata["correlationId"] == "po-7", task
    assert get_data_parts(task.artifacts[0].parts) == [[{"part": "bolt"}, None]], task
    assert await client.get_task(types.GetTaskRequest(id=task.id)) == task
    listed = await client.list_tasks(types.ListTasksRequest(context_id=task.context_id, include_artifacts=True))
    assert list(listed.tasks) == [task] and listed.total_size == 1, listed
    await raises(TaskNotCancelableError, client.cancel_task(types.CancelTaskRequest(id=task.id)))
    await raises(TaskNotFoundError, client.get_task(types.GetTaskRequest(id="run_0")))
    await raises(InvalidParamsError, send(client, [], {}))

    slow = await send(client, [{"sleep": 100_000}], return_immediately=True)
    assert slow.status.state == TaskState.TASK_STATE_WORKING, slow
    await client.cancel_task(types.CancelTaskRequest(id=slow.id))
    while (state := (await client.get_task(types.GetTaskRequest(id=slow.id))).status.state) == slow.status.state:
        await asyncio.sleep(0.05)
    assert state == TaskState.TASK_STATE_CANCELED
    return await send(client, [{"post": "order"}])


async def streaming(client, waiting):
    events = [event async for event in client.send_message(request([{"get": "a"}]))]
    assert [event.WhichOneof("payload") for event in events] == ["task", "artifact_update", "status_update"], events

    followed = client.subscribe(types.SubscribeToTaskRequest(id=waiting.id))
    assert (await anext(followed)).task.status.state == TaskState.TASK_STATE_AUTH_REQUIRED
    approve = [os.environ["REMIT"], "--url", URL, "approve", waiting.id]
    await asyncio.to_thread(subprocess.check_output, approve, env={**os.environ, "REMIT_TOKEN": REVIEWER})
    *_, artifact, last = [event async for event in followed]
    assert get_data_parts(artifact.artifact_update.artifact.parts) == [["order"]], artifact
    assert last.status_update.status.state == TaskState.TASK_STATE_COMPLETED, last


async def main():
    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {PEER}"}, timeout=120, trust_env=False)
    async with asyncio.timeout(300), http:
        waiting = await blocking(await create_client(URL + PATH, ClientConfig(httpx_client=http, streaming=False)))
        await streaming(await create_client(URL + PATH, ClientConfig(httpx_client=http)), waiting)
    print("all held")


asyncio.run(main())
