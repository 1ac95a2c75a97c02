// `tiller sim --real` starts this command to run the faulty agent as a real process.
import { once } from "node:events";
import { MARK_VARIABLE } from "../../base/environment.ts";
import { RealProcesses } from "../../system/processes/processes.ts";
import { realSystem } from "../../system/real.ts";
import { FaultyAgent } from "./agent.ts";

export async function serveFaultyAgent(args: string[]): Promise<void> {
  const system = realSystem(new RealProcesses(process.env[MARK_VARIABLE] ?? `${process.pid}.`));
  const write = (text: string) => void process.stdout.write(text);
  const die = () => void process.stdout.write("", () => process.kill(process.pid, "SIGKILL"));
  const agent = new FaultyAgent({ system, cwd: process.cwd(), env: process.env, write, die }, args);
  process.stdin.setEncoding("utf8").on("data", (text: string) => agent.receive(text));
  await once(process.stdin, "end");
}
