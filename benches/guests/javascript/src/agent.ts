import { Blocked, tools } from "remit";

export default async function run(counts: { reads: number }) {
  for (let step = 0; step < counts.reads; step++) {
    const message = `${String(step).padStart(6, "0")}: one step of a job, in a message that is seventy bytes long..`;
    if ((await tools.echo.read(message)) !== message) {
      throw new Blocked("internal_error", `step ${step} came back changed`);
    }
  }
  return counts;
}
