// Exports the agent's function as its task. The top level runs once, while the agent is built.

import { state } from "./globals";
import agent from "remit:agent/source";

import { finish } from "./loop";
import { current } from "./run";
import { Blocked, Failure, toJson } from "./stop";

/** For each line of the bundle, its place in the sources. The bundler adds it. */
declare function remitSourceLines(): string;

if (typeof agent !== "function") {
  throw new TypeError("the agent's default export is not a function, which is to take the input and return the result");
}

/** An error with its stack, in the lines that its author wrote. */
function explain(error: unknown): string {
  if (!(error instanceof Error)) return `the agent threw ${toJson(error)}`;
  const places: Record<number, string> = JSON.parse(remitSourceLines());
  const frames = String(error.stack)
    .split("\n")
    .flatMap((frame) => {
      const [, name = "<anonymous>", line] = /at (?:(.*) \()?.*entry\.ts:(\d+)/.exec(frame) ?? [];
      const place = places[Number(line)];
      return place ? [`\n    at ${name} (${place})`] : [];
    });
  const cause = error.cause === undefined || error.cause === error ? "" : `\nCaused by ${explain(error.cause)}`;
  return `${error}${frames.join("")}${cause}`;
}

export const task = {
  run(request: { input: string; context: string }) {
    state.isRunning = true;
    current.context = request.context;
    try {
      const output = toJson(finish(() => agent(JSON.parse(request.input))));
      const { confidence } = current;
      return { output, quality: confidence === undefined ? null : toJson({ confidence }) };
    } catch (error) {
      throw error instanceof Blocked || error instanceof Failure
        ? { outcome: "blocked", reason: error.reason, message: error.message.toWellFormed() }
        : { outcome: "failed", reason: null, message: explain(error).toWellFormed() };
    }
  },
};
