/**
 * Write Remit agents in JavaScript or TypeScript.
 *
 * An agent is the default export of `src/agent.ts` or `src/agent.js`. This module has a name for each thing that the
 * definition grants: `tools.TOOL.OPERATION`, `files.MOUNT`, `memory.TIER`, `agents.ID`, `model`, `decision` and
 * `events`. What is not granted has no name.
 */

/// <reference path="./host.d.ts" />

export type { Answer, Assignment, Report } from "./calls";
export type { Entry, Hit } from "./files";
export * from "./grants";
export type { Edge, Memory, Proposal, Scope } from "./memory";
export { budget, context, instructions, log, setConfidence, sleep } from "./run";
export { Blocked, Failure, type Reason } from "./stop";
