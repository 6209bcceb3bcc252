// Promises whose jobs the SDK runs itself.
//
// A task is one plain call, during which the engine runs no job of its own. The bundler writes `async` functions in
// terms of the global `Promise`, so this takes its place. The engine's `all`, `race`, `finally` and the rest are
// generic, and work on it as they are.

type Handler = ((value: any) => unknown) | null | undefined;

const Native = Promise;
let jobs: (() => void)[] = [];
let isRunning = false;

/** The rejected promises that nothing has yet handled, with their reasons. */
export const unhandled = new Map<object, unknown>();

export function queueMicrotask(job: () => void): void {
  // While the agent is built, the engine does run jobs, and a top-level `await` needs them.
  if (jobs.push(job) === 1 && !isRunning) {
    void Native.resolve().then(runJobs);
  }
}

/** Runs jobs until there are none. */
export function runJobs(): void {
  while (jobs.length > 0) {
    const batch = jobs;
    jobs = [];
    batch.forEach((job) => job());
  }
}

export function begin(): void {
  isRunning = true;
}

class OwnPromise {
  // Declared, since the bundler would define each field through a slow helper.
  declare state: "pending" | "fulfilled" | "rejected";
  declare value: unknown;
  declare reactions: (() => void)[];

  constructor(executor: (resolve: (value: unknown) => void, reject: (reason: unknown) => void) => void) {
    if (typeof executor !== "function") {
      throw new TypeError("a promise needs a function");
    }
    this.state = "pending";
    this.reactions = [];
    follow(this, executor);
  }

  then(onFulfilled?: Handler, onRejected?: Handler): OwnPromise {
    return new OwnPromise((resolve, reject) => {
      const react = () => {
        const isFulfilled = this.state === "fulfilled";
        const handler = isFulfilled ? onFulfilled : onRejected;
        try {
          if (typeof handler === "function") resolve(handler(this.value));
          else (isFulfilled ? resolve : reject)(this.value);
        } catch (error) {
          reject(error);
        }
      };
      if (this.state === "pending") this.reactions.push(react);
      else queueMicrotask(react);
      if (this.state === "rejected") unhandled.delete(this);
    });
  }
}

/** Settles `promise` as the first thing that `executor` does says. */
function follow(promise: OwnPromise, executor: (resolve: (value: any) => void, reject: (reason: any) => void) => void) {
  let isDecided = false;
  const once = (decide: typeof adopt) => (value: unknown) => {
    if (!isDecided) {
      isDecided = true;
      decide(promise, value);
    }
  };
  const refuse = once(fail);
  try {
    executor(once(adopt), refuse);
  } catch (error) {
    refuse(error);
  }
}

function adopt(promise: OwnPromise, value: any): void {
  try {
    if (value === promise) throw new TypeError("a promise cannot wait for itself");
    const then = Object(value) === value ? value.then : undefined;
    if (typeof then === "function") queueMicrotask(() => follow(promise, then.bind(value)));
    else settle(promise, "fulfilled", value);
  } catch (error) {
    fail(promise, error);
  }
}

function fail(promise: OwnPromise, reason: unknown): void {
  if (promise.reactions.length === 0) unhandled.set(promise, reason);
  settle(promise, "rejected", reason);
}

function settle(promise: OwnPromise, state: OwnPromise["state"], value: unknown): void {
  promise.state = state;
  promise.value = value;
  promise.reactions.splice(0).forEach(queueMicrotask);
}

Object.setPrototypeOf(OwnPromise, Native);
Object.setPrototypeOf(OwnPromise.prototype, Native.prototype);
Object.assign(globalThis, { Promise: OwnPromise, queueMicrotask });
