import { Blocked } from "remit";

/** @param {{ name?: string }} input */
export default async function run({ name = "world" }) {
  if (name === "") {
    throw new Blocked("input_invalid", "the name is empty");
  }
  return { greeting: `Hello, ${name}!` };
}
