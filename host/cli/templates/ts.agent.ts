import { Blocked } from "remit";

interface Input {
  name?: string;
}

export default async function run({ name = "world" }: Input) {
  if (name === "") {
    throw new Blocked("input_invalid", "the name is empty");
  }
  return { greeting: `Hello, ${name}!` };
}
