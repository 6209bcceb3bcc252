// Slow calls. Those that are made before the agent next has nothing to do run concurrently.

import { replyTo } from "./loop";
import { instructions } from "./run";
import { call, Failure, type Import, toJson } from "./stop";

/** One operation of a tool. Its arguments may be left out where none is required. */
export type Operation<In, Out> = (...request: object extends In ? [request?: In] : [request: In]) => Promise<Out>;

export function operation<In = unknown, Out = any>(bound: Import): Operation<In, Out> {
  return (...[request = {}]: unknown[]) => replyTo(bound.start!(toJson(request)));
}

export function model(bound: Import) {
  const request = operation<{ messages: object[]; [setting: string]: unknown }>(bound);
  return {
    /** Sends a whole request. */
    call: request,
    /** Asks one question under the agent's instructions, and gives the text of the whole reply. */
    async ask(question: string): Promise<string> {
      const system = { role: "system", content: instructions() };
      const { finish, message } = await request({ messages: [system, { role: "user", content: question }] });
      if (finish !== "stop") throw new Failure({ code: finish, message: `the model did not finish: ${finish}` });
      return message.content ?? "";
    },
  };
}

/** What a person said. */
export interface Answer {
  approved: boolean;
  answer: string | null;
  by: string;
}

export const decision = (bound: Import): ((question: unknown) => Promise<Answer>) => operation<unknown, Answer>(bound);

/** Work for another agent. */
export interface Assignment {
  input: unknown;
  context?: unknown;
  /** The class of the task, of those that it supports. */
  task?: string;
  /** Passes this run's thread on to it. It must be the definition's `handover`. */
  handover?: boolean;
}

/** What an agent that completed its work says. Any other outcome is a `Failure`, with that as its code. */
export interface Report<T = any> {
  run: string;
  result: T;
  quality?: { confidence?: number };
}

export function agent(bound: Import) {
  const send = operation(bound);
  /** Runs the agent on `input`, on a share of this run's budget, and gives its result. */
  const run = <T = any>(input: unknown = {}): Promise<T> => send({ input }).then((report) => report.result);
  return Object.assign(run, {
    /** The same with a context or a class of task, and the whole report. */
    assign: <T = any>(assignment: Assignment): Promise<Report<T>> => send(assignment),
    /** How good its record at the class `task` is, from 0 to 1. */
    trust: (task?: string): Promise<number> => send({ trust: true, task }),
  });
}

export const events = (bound: Import) => ({
  /** Records one of the definition's `emitted_events`. */
  emit: (name: string, payload: unknown): void => call(bound.emit!, name, toJson(payload)),
});
