// The functions of each granted memory tier. Those that propose give the proposal's id.

import { call, type Import, toJson } from "./stop";

/** How far a use of memory reaches. The host never goes beyond `recall_scope`. */
export type Scope = "session" | "agent" | "subject" | "tenant";

/** A record of a memory tier. */
export interface Memory {
  id: string;
  key: string | null;
  text: string;
  value: any;
  version: number;
  /** The time that it speaks of. */
  at: Date;
  subject: string | null;
  run: string | null;
  proposer: string;
  committer: string;
}

/** A record of the graph tier. */
export interface Edge {
  id: string;
  source: string;
  relation: string;
  target: string;
  value: any;
}

/** A proposal, as the curator is shown it. */
export interface Proposal {
  tier: string;
  scope: Scope;
  retention: string;
  isDuplicate: boolean;
  content: Memory;
}

type Scoped<More = object> = More & { scope?: Scope };
type Limited<More = object> = Scoped<More & { limit?: number }>;
type Directed = { direction?: "outgoing" | "incoming" | "both" };

const parse = (json: string | null) => JSON.parse(json ?? "null");
const optional = (value: unknown) => (value === undefined ? null : toJson(value));
const micros = (time: Date) => BigInt(time.getTime()) * 1000n;
const edge = (found: any): Edge => ({ ...found, value: parse(found.value) });

function memory(found: any): Memory {
  return { ...found, value: parse(found.value), version: Number(found.version), at: new Date(Number(found.at) / 1000) };
}

const one = (found: unknown) => (found ? memory(found) : null);

export const workingRead = ({ get, keys }: Import) => ({
  /** The value under a key, or `null`. */
  get: <T = any>(key: string): T | null => parse(call(get!, key)),
  /** The keys that have a value, the latest first. */
  keys: (limit = 100): string[] => call(keys!, limit),
});

export const workingPropose = ({ set }: Import) => ({
  /** Sets the value under a key. */
  set: (key: string, value: unknown): void => call(set!, key, toJson(value)),
  /** Removes the value under a key. */
  remove: (key: string): void => call(set!, key, null),
});

export const canonicalRead = ({ get }: Import) => ({
  /** A version of a record, by default the latest. */
  get: (key: string, { version, scope }: Scoped<{ version?: number }> = {}): Memory | null =>
    one(call(get!, key, version === undefined ? null : BigInt(version), scope)),
});

export const canonicalPropose = ({ propose }: Import) => ({
  /** Proposes the version after `replaces`, which is 0 for a new key. */
  propose: (key: string, value: unknown, replaces: number, { scope }: Scoped = {}): string =>
    call(propose!, key, toJson(value), BigInt(replaces), scope),
});

export const semanticRead = ({ search }: Import) => ({
  /** The best matches for plain text, the best first. */
  search: (query: string, { limit = 10, scope }: Limited = {}): Memory[] =>
    call(search!, query, limit, scope).map(memory),
});

const latest = ({ recent }: Import) => ({
  /** The latest records first. */
  recent: ({ limit = 10, scope }: Limited = {}): Memory[] => call(recent!, limit, scope).map(memory),
});

export const notesRead = (bound: Import) => ({
  ...semanticRead(bound),
  ...latest(bound),
  /** The latest record with this key. */
  get: (key: string, { scope }: Scoped = {}): Memory | null => one(call(bound.get!, key, scope)),
});

export const notesPropose = ({ propose }: Import) => ({
  /** Proposes a text. A value is kept beside it, and not searched. */
  propose: (text: string, { key, value, scope }: Scoped<{ key?: string; value?: unknown }> = {}): string =>
    call(propose!, key, text, optional(value), scope),
});

export const graphRead = ({ neighbours, path }: Import) => ({
  /** A node's edges, the latest first. */
  neighbours(node: string, options: Limited<Directed & { relation?: string }> = {}): Edge[] {
    const { relation, direction = "outgoing", limit = 10, scope } = options;
    return call(neighbours!, node, relation, direction, limit, scope).map(edge);
  },
  /** A shortest path of at most `maxHops` edges; empty where there is none. */
  path(source: string, target: string, options: Scoped<Directed & { maxHops?: number }> = {}): Edge[] {
    const { direction = "outgoing", maxHops = 4, scope } = options;
    return call(path!, source, target, direction, maxHops, scope).map(edge);
  },
});

export const graphPropose = ({ propose }: Import) => ({
  /** Proposes an edge. */
  propose: (source: string, relation: string, target: string, options: Scoped<{ value?: unknown }> = {}): string =>
    call(propose!, source, relation, target, optional(options.value), options.scope),
});

export const temporalRead = ({ range, asOf }: Import) => ({
  /** The values from `since` and before `until`, the earliest first. */
  range: (series: string, since: Date, until: Date, { limit = 100, scope }: Limited = {}): Memory[] =>
    call(range!, series, micros(since), micros(until), limit, scope).map(memory),
  /** The last value at or before a time. */
  asOf: (series: string, at: Date, { scope }: Scoped = {}): Memory | null =>
    one(call(asOf!, series, micros(at), scope)),
});

export const temporalPropose = ({ propose }: Import) => ({
  /** Proposes the value of a series at a time, or else now. */
  propose: (series: string, value: unknown, { at, scope }: Scoped<{ at?: Date }> = {}): string =>
    call(propose!, series, toJson(value), at && micros(at), scope),
});

export const auditRead = (bound: Import) => ({
  ...latest(bound),
  /** The latest journal records of the runs in scope, without their payloads. */
  journal: ({ limit = 10, scope }: Limited = {}): any[] => parse(call(bound.journal!, limit, scope)),
});

export const forget = (bound: Import) => ({
  /** Once policy or a person allows it, proposes that a record be erased. */
  forget: (memoryId: string): string => call(bound.forget!, memoryId),
});

export const curate = ({ next, commit, merge, reject }: Import) => ({
  /** The next undecided proposal after the one with this id. */
  next(after?: string): Proposal | null {
    const found = call(next!, after);
    return found && { ...found, content: memory(found.content) };
  },
  /** Commits a proposal. A scope or a number of days can only narrow it. */
  commit: (id: string, { scope, days }: Scoped<{ days?: number }> = {}): void => call(commit!, id, scope, days),
  /** Drops a duplicate, and keeps the record that it repeats for as long as it would have been kept. */
  merge: (id: string): void => call(merge!, id),
  /** Drops a proposal. */
  reject: (id: string, reason: string): void => call(reject!, id, reason),
});
