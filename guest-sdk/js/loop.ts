// The event loop. When no job is left to run, it waits for one of the host's tickets.

import host from "remit:agent/context@1.0.0";

import { begin, runJobs, unhandled } from "./promise";
import { Failure } from "./stop";

type Reply = ReturnType<typeof host.wait>["reply"];

/** What is to be done as each ticket finishes. */
export const awaited = new Map<number, (reply: Reply) => void>();

/** The reply to the call that `ticket` stands for. */
export function replyTo<T>(ticket: number): Promise<T> {
  return new Promise((resolve, reject) => {
    awaited.set(ticket, (reply) =>
      reply.tag === "ok" ? resolve(JSON.parse(reply.val)) : reject(new Failure(reply.val)),
    );
  });
}

export function startTimer(milliseconds: unknown): number {
  const length = Math.ceil(Number(milliseconds)) || 0;
  return host.startTimer(BigInt(Math.min(Math.max(length, 0), Number.MAX_SAFE_INTEGER)));
}

/** Runs `work` until it has its result. A rejection that nothing has handled by then fails it. */
export function finish(work: () => unknown): unknown {
  let outcome: (() => unknown) | undefined;
  begin();
  Promise.resolve(work()).then(
    (result) => (outcome = () => result),
    (error) =>
      (outcome = () => {
        throw error;
      }),
  );
  for (runJobs(); !outcome; runJobs()) {
    if (awaited.size === 0) {
      throw [...unhandled.values()][0] ?? new Error("the agent awaits a promise that nothing will settle");
    }
    const { ticket, reply } = host.wait([...awaited.keys()]);
    const react = awaited.get(ticket);
    awaited.delete(ticket);
    react?.(reply);
  }
  const result = outcome();
  for (const reason of unhandled.values()) throw reason;
  return result;
}
