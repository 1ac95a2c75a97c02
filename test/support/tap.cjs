// Runs an agent, and notes each line that goes to it or comes from it in the file that its first argument names.
const { spawn } = require("node:child_process");
const { appendFileSync } = require("node:fs");
const { createInterface } = require("node:readline");

const [file, program, ...args] = process.argv.slice(2);
const agent = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
const relay = (from, to, side) =>
  createInterface({ input: from }).on("line", (line) => {
    if (line.startsWith('{"')) appendFileSync(file, `{"${side}":${line}}\n`);
    to.write(`${line}\n`);
  });
relay(process.stdin, agent.stdin, "sent").on("close", () => agent.stdin.end());
relay(agent.stdout, process.stdout, "answer");
agent.stdin.on("error", () => {});
agent.on("close", (code) => process.stdout.write("", () => process.exit(code ?? 1)));
