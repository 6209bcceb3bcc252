// What every agent has. `console`, `Date`, timers and randomness are JavaScript's own.

import host from "remit:agent/context@1.0.0";

import { replyTo, startTimer } from "./loop";
import { call } from "./stop";

export const current: { context: string; confidence?: number } = { context: "{}" };

/** Records a message in the run's timeline. */
export function log(message: string, level = "info"): void {
  host.log(level, message);
}

/** The context that the caller gave the run, which has passed `context_requirements_schema`. */
export function context<T = any>(): T {
  return JSON.parse(current.context);
}

/** Says how sure the agent is of the result that it is about to return. */
export function setConfidence(confidence: number): void {
  current.confidence = confidence;
}

/** What is left of each budget, by its key in `runtime_policy`. */
export function budget(): Record<string, number> {
  return JSON.parse(host.budget());
}

/** The agent's system prompt: its layers and instructions, with their placeholders filled. */
export function instructions(): string {
  return JSON.parse(call(host.brief)).system ?? "";
}

/** Resolves after `milliseconds`, while other calls go on. */
export function sleep(milliseconds: number): Promise<void> {
  return replyTo<null>(startTimer(milliseconds)).then(() => undefined);
}
