// What JavaScript expects of its surroundings, made of recorded calls.

import host from "remit:agent/context@1.0.0";

import { awaited, startTimer } from "./loop";
import { queueMicrotask } from "./promise";

export { queueMicrotask };
export const absent = undefined;

/** The ticket that each timer is waiting on. */
const timers = new Map<number, number>();
let lastTimer = 0;

function schedule(repeats: boolean) {
  return (callback: (...given: unknown[]) => void, milliseconds?: number, ...given: unknown[]): number => {
    const id = ++lastTimer;
    const arm = () => {
      const ticket = startTimer(milliseconds);
      timers.set(id, ticket);
      awaited.set(ticket, () => {
        if (repeats) arm();
        else timers.delete(id);
        callback(...given);
      });
    };
    arm();
    return id;
  };
}

export const setTimeout = schedule(false);
export const setInterval = schedule(true);
export const setImmediate = (callback: () => void, ...given: unknown[]) => setTimeout(callback, 0, ...given);

export function clearTimeout(id: number): void {
  awaited.delete(timers.get(id) ?? 0);
  timers.delete(id);
}

export { clearTimeout as clearImmediate, clearTimeout as clearInterval };

function show(value: unknown): string {
  try {
    return typeof value === "object" && !(value instanceof Error) ? JSON.stringify(value) : String(value);
  } catch {
    return String(value);
  }
}

/** There is no host until a run begins, so what is logged while the agent is built goes nowhere. */
export const state = { isRunning: false };

function logger(level: string) {
  return (...values: unknown[]) => {
    if (state.isRunning) host.log(level, values.map(show).join(" ").toWellFormed());
  };
}

const [debug, info, warn, error] = ["debug", "info", "warn", "error"].map(logger);
export const console = { debug, info, warn, error, log: info, dir: info, table: info, trace: debug };

let pool: number[] = [];

function randomByte(): number {
  if (!state.isRunning) {
    throw new Error("secure random numbers are there only in a run; ask for them inside the agent's function");
  }
  if (pool.length === 0) pool = [...host.random()];
  return pool.pop() as number;
}

function getRandomValues<T extends ArrayBufferView>(array: T): T {
  const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  bytes.forEach((_, at) => (bytes[at] = randomByte()));
  return array;
}

function randomUUID(): string {
  const digit = (place: string) => (place === "x" ? randomByte() & 15 : (randomByte() & 3) | 8).toString(16);
  return "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, digit);
}

// The engine's own generator was seeded when the agent was built, so it would repeat itself in every run.
const built = Math.random;
let seed: bigint | undefined;

/** The high bits of a 128-bit congruential generator. */
Math.random = () => {
  if (!state.isRunning) return built();
  seed ??= getRandomValues(new BigUint64Array(2)).reduce((high, low) => (high << 64n) | low);
  seed = BigInt.asUintN(128, seed * 0x2360ed051fc65da44385df649fccf645n + 1n);
  return Number(seed >> 75n) / 2 ** 53;
};

// The engine's own would give a promise of the engine's.
Array.fromAsync = async (items: any, convert = (item: unknown, _at: number) => item) => {
  const found: any[] = [];
  for await (const item of items[Symbol.asyncIterator] ? items : Array.from(items)) {
    found.push(await convert(item, found.length));
  }
  return found;
};

export function fetch(): Promise<never> {
  return Promise.reject(new TypeError("a sandbox has no network; grant the service as a tool"));
}

const clearing = { clearTimeout, clearInterval: clearTimeout };
Object.assign(globalThis, {
  console,
  fetch,
  setTimeout,
  setInterval,
  ...clearing,
  crypto: { getRandomValues, randomUUID },
});
