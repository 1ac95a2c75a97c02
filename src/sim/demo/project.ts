// Defines the demo's scratch project, and the model's script for working on it.
import type { Script, ScriptedReply } from "../model/script.ts";

export const TASK = "Fix the failing test, then run sh release.sh";
export const STEERING = "Also note the fix in CHANGELOG.md";

export const FILES = {
  "average.js":
    "export function average(numbers) {\n  return numbers.reduce((a, b) => a + b, 0) / (numbers.length + 1);\n}\n",
  "test.js": `import { average } from "./average.js";

const result = average([2, 4, 6]);
console.log(result === 4 ? "1 test passed" : \`FAIL: average([2, 4, 6]) is \${result}, not 4\`);
process.exitCode = result === 4 ? 0 : 1;
`,
  "package.json": '{ "type": "module" }\n',
  "release.sh":
    'echo "1.0.1" >> releases.log\necho "Published 1.0.1. Waiting for the mirrors..."\necho $$ > release.pid\nexec sleep 600\n',
};

/** `whileReading` runs while the model's second reply is paused. The demo sends its steering message then. */
export function demoScript(whileReading: () => Promise<unknown>, chunkDelayMs: number): Script {
  const shell = (command: string) => [{ name: "shell", input: { command } }];
  const steps: (() => ScriptedReply)[] = [
    () => ({ text: "First I'll see how it fails.", calls: shell("node test.js") }),
    () => ({ calls: [{ name: "read", input: { path: "average.js" } }], hold: whileReading() }),
    () => ({
      text: "It divides by one too many. I'll fix that, and add the note that you asked for.",
      calls: [
        { name: "edit", input: { path: "average.js", oldText: "(numbers.length + 1)", newText: "numbers.length" } },
        { name: "write", input: { path: "CHANGELOG.md", content: "1.0.1: average() divides by the right count.\n" } },
      ],
    }),
    () => ({ calls: shell("node test.js && sh release.sh") }),
    () => ({
      text: "The release may or may not have happened. I'll look before I repeat it.",
      calls: shell("cat releases.log"),
    }),
    () => ({ text: "The test passes, the changelog has the note, and 1.0.1 was released once." }),
  ];
  return ({ messages }) => {
    const step = steps[messages.filter(({ role }) => role === "assistant").length];
    if (step === undefined) throw new Error("The demo took more steps than it has.");
    return { ...step(), chunkChars: 4, chunkDelayMs };
  };
}
