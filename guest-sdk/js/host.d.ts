// The component's imports. Those of grants are typed by the functions that wrap them.

declare module "remit:agent/context@1.0.0" {
  type Reply = { tag: "ok"; val: string } | { tag: "err"; val: { denied: boolean; code: string; message: string } };
  const host: {
    log(level: string, message: string): void;
    random(): Uint8Array;
    budget(): string;
    brief(): string;
    startTimer(milliseconds: bigint): number;
    wait(tickets: number[]): { ticket: number; reply: Reply };
  };
  export default host;
}
declare module "remit:agent/*";
declare module "tool:*";
declare module "agent:*";
declare module "files:*";
declare module "memory:*";
