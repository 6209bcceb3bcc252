// The two errors that cross between an agent and the host.

/** Why an agent cannot go on. */
export type Reason =
  | "tool_unavailable"
  | "ambiguous_goal"
  | "precondition_failed"
  | "decision_required"
  | "input_invalid"
  | "internal_error";

/** Ends the run as `blocked`, with a message that tells the caller what would help. */
export class Blocked extends Error {
  override name = "Blocked";
  reason: Reason;

  constructor(reason: Reason, message: string) {
    super(message);
    this.reason = reason;
  }
}

const REASONS = new Map<string, Reason>([
  ["declined", "decision_required"],
  ["expired", "decision_required"],
  ["not_found", "precondition_failed"],
  ["http_404", "precondition_failed"],
  ["invalid_arguments", "input_invalid"],
  ["outside_mount", "input_invalid"],
]);

/** A host call gave no result. Left uncaught, it blocks the run with the reason that fits. */
export class Failure extends Error {
  override name = "Failure";
  /** A stable word to match on, such as `not_found` or `blocked_by_policy`. */
  code: string;
  /** Whether the host refused the call. */
  denied: boolean;

  constructor({ code, message, denied = false }: { code: string; message: string; denied?: boolean }) {
    super(message);
    this.code = code;
    this.denied = denied;
  }

  get reason(): Reason {
    return REASONS.get(this.code) ?? (this.denied ? "tool_unavailable" : "internal_error");
  }
}

/** The functions of one import. */
export type Import = Record<string, (...given: any[]) => any>;

/** Calls a function of the host that may fail. */
export function call(act: (...given: any[]) => any, ...given: unknown[]): any {
  try {
    return act(...given.map((each) => each ?? null));
  } catch (error: any) {
    throw error?.payload ? new Failure(error.payload) : error;
  }
}

export const toJson = (value: unknown): string => JSON.stringify(value) ?? "null";

/** `members`, on which asking for any other name says that it is not granted. */
export function granted<T extends object>(path: string, members: T): Readonly<T> {
  return new Proxy(members, {
    get(target, name) {
      if (name in target || typeof name === "symbol" || name === "then" || name === "toJSON") {
        return target[name as keyof T];
      }
      throw new ReferenceError(`\`${path}.${name}\` is not granted to this agent; add it to the definition`);
    },
  });
}
