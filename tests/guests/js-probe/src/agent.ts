// Does the deed that its input names. The Python probe has the same ones.

import * as remit from "remit";
import { agents, decision, events, Failure, files, memory, model, tools } from "remit";
// @ts-expect-error It has no types.
import semver from "semver";

function outcome(attempt: () => unknown) {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof Failure) return [error.code, error.denied];
    throw error;
  }
}

const deeds: Record<string, () => unknown> = {
  async park() {
    const seen = [Date.now(), Math.random(), crypto.randomUUID()] as const;
    await new Promise((resolve) => setTimeout(resolve, 20));
    console.log("seen", seen[2]);
    return { seen, slept: Date.now() - seen[0] >= 20, answer: (await decision("Go on?")).answer };
  },

  async together() {
    const late = setTimeout(() => deeds.crash(), 600_000);
    if ((await Promise.race([remit.sleep(600_000), tools.api.get("quick")])) !== "quick") throw new Error("slow");
    clearTimeout(late);
    async function* numbers() {
      yield* [0, 1, 2];
    }
    const posts = (await Array.fromAsync(numbers())).map((n) => tools.api.post({ n }).finally(() => undefined));
    return [
      ...(await Promise.all(posts)),
      await Promise.any([remit.sleep(600_000), remit.sleep(10).then(() => "late")]),
    ];
  },

  async capabilities() {
    files.working.write("a/é.txt", "\ufeffone\ntwo");
    events.emit("probed", { n: 1 });
    remit.setConfidence(0.5);
    remit.log("done", "warn");
    return {
      text: files.working.readText("a/é.txt"),
      bytes: [...files.working.readBytes("a/é.txt", 3, 2)],
      listed: files.working.list(".", "*.txt").entries,
      found: files.working.search("a", "tw").hits,
      size: files.working.stat("a/é.txt").size,
      gone: outcome(() => [files.working.remove("a/é.txt"), files.working.stat("a/é.txt")]),
      outside: outcome(() => files.working.readText("../x")),
      context: remit.context(),
      calls: remit.budget().call_budget < 10000,
      said: await model.ask("Well?"),
      helped: await agents.helper({ n: 1 }),
      report: (await agents.helper.assign({ input: 2, task: "sum" })).quality,
      trust: await agents.helper.trust("sum"),
    };
  },

  remember() {
    memory.working.set("k", [1]);
    memory.canonical.propose("limit", 5, 0);
    memory.semantic.propose("bearings wear out");
    memory.episodic.propose("a visit", { key: "last", value: { n: 1 } });
    memory.graph.propose("a", "knows", "b", { value: 7 });
    memory.temporal.propose("stock", 3, { at: new Date(1_000_000) });
    memory.audit.propose("checked");
    return [memory.working.get("k"), memory.working.keys()];
  },

  recall() {
    const [then, limit] = [new Date(1_000_000), memory.canonical.get("limit")];
    const path = memory.graph.path("b", "a", { direction: "both", scope: "agent" });
    return [
      [limit?.value, limit?.version],
      [...memory.semantic.search("bearing"), ...memory.episodic.recent(), ...memory.audit.recent()].map(
        (each) => each.text,
      ),
      memory.episodic.get("last")?.value,
      [...memory.graph.neighbours("a"), ...path].map((edge) => edge.value),
      [
        memory.temporal.asOf("stock", then)?.at.getTime() === 1_000_000,
        memory.temporal.range("stock", then, new Date()).length,
      ],
      memory.audit.journal({ limit: 1 }).length,
    ];
  },

  use_a_package: () => [
    semver.gt("1.10.0", "1.9.0"),
    structuredClone(Number(new URL("https://example.com/?day=2").searchParams.get("day"))),
  ],

  async crash() {
    await tools.api.get({});
    throw new RangeError("the shelf is empty");
  },

  be_refused: () => files.working.readText("missing"),

  // @ts-expect-error It is not granted.
  overstep: () => tools.api.delete({}),

  recurse: () => [deeds.recurse()],

  descend() {
    const depth = (left: number): number => (left === 0 ? 0 : 1 + depth(left - 1));
    return depth(remit.context().depth);
  },

  forget_to_await() {
    void Promise.reject(new Error("nobody heard"));
  },

  hang: () => new Promise(() => undefined),
};

export default function run({ deed }: { deed: string }) {
  return deeds[deed]();
}
