// A job of durable steps, each of which echoes 70 bytes.
import * as restate from "@restatedev/restate-sdk";

const TEXT = ": one step of a job, in a message that is seventy bytes long..";

async function run(context, { effects }) {
  for (let step = 0; step < effects; step++) {
    await context.run(() => String(step).padStart(6, "0") + TEXT);
  }
  return { effects };
}

restate.serve({ services: [restate.service({ name: "echo", handlers: { run } })], port: 9080 });
