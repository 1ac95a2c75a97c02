// Work that cannot be cut into slices, such as scaling an image, runs in a helper process. If it takes long or runs out
// of memory there, only its own call suffers. A worker thread would share the host's memory, and its fate.
import { availableParallelism } from "node:os";
import { Failure, type Reason, reasonOf } from "../../base/failure.ts";
import { unlessAborted } from "../clock.ts";
import type { Processes } from "./processes.ts";

/** A computation is a function of plain data. List each one in `server/helper/`, where the helper finds it by name. */
export interface Computation<Input, Output> {
  name: string;
  run(input: Input): Output | Promise<Output>;
}

export type Offload = <Input, Output>(
  computation: Computation<Input, Output>,
  input: Input,
  signal?: AbortSignal,
) => Promise<Output>;

/** Runs a computation in this process. That suits a small input, and a process that serves no other thread. */
export const runHere: Offload = async (computation, input) => computation.run(input);

const HEAP_MEGABYTES = 1536;
const INPUT_DESCRIPTOR = 3;

type Answer<Output> = { output: Output } | { error: Reason };

/** Runs each computation in a new helper process, at most one for each core at a time. */
export function helperProcesses(processes: Processes, commandOf: () => readonly [string, ...string[]]): Offload {
  const running = new Set<Promise<unknown>>();

  async function ask(request: object, signal: AbortSignal): Promise<Buffer> {
    const [node, ...args] = commandOf();
    const chunks: Buffer[] = [];
    const child = processes.start({
      command: [node, `--max-old-space-size=${HEAP_MEGABYTES}`, ...args],
      cwd: "/",
      env: {},
      owner: "helper",
      sideInput: process.getBuiltinModule("node:v8").serialize(request),
      onOutput: (chunk, stream) => stream === "stdout" && chunks.push(chunk),
    });
    const exit = await unlessAborted(child.exited, signal).finally(() => signal.aborted && child.end());
    if (exit.code === 0) return Buffer.concat(chunks);
    if (exit.signal === null) throw new Error(`The helper process for this work exited with code ${exit.code}.`);
    throw new Failure("too_large", `The process for this work died of ${exit.signal}, probably for want of memory.`);
  }

  return async <Input, Output>(
    { name }: Computation<Input, Output>,
    input: Input,
    signal = new AbortController().signal,
  ) => {
    while (running.size >= Math.max(2, availableParallelism())) await unlessAborted(Promise.race(running), signal);
    signal.throwIfAborted();
    const asking = ask({ name, input }, signal);
    const ended: Promise<unknown> = Promise.allSettled([asking]).then(() => running.delete(ended));
    running.add(ended);
    const answer: Answer<Output> = process.getBuiltinModule("node:v8").deserialize(await asking);
    if ("output" in answer) return answer.output;
    throw new Failure(answer.error.code, answer.error.message);
  };
}

/** This is the helper's side. It reads one request, and writes the answer to stdout. */
export async function answerRequest(computations: Computation<never, unknown>[]): Promise<void> {
  const { deserialize, serialize } = process.getBuiltinModule("node:v8");
  const { readFileSync } = process.getBuiltinModule("node:fs");
  const { name, input }: { name: string; input: never } = deserialize(readFileSync(INPUT_DESCRIPTOR));
  const answer: Answer<unknown> = await Promise.try(() => {
    const computation = computations.find((known) => known.name === name);
    if (computation === undefined) throw new Error(`The helper does not know "${name}".`);
    return computation.run(input);
  }).then(
    (output) => ({ output }),
    (error) => ({ error: reasonOf(error) }),
  );
  await new Promise((written) => process.stdout.write(serialize(answer), written));
}
