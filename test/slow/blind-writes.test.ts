// What the model has not seen is not written over, through whole turns, restarts, compaction and rewinds.
import { join } from "node:path";
import { expect, test } from "vitest";
import { EVERYTHING } from "../support/mcp.ts";
import { call, ofType, shell, world } from "../support/world.ts";

const READ = call("read", { path: "a" });
const WRITE = call("write", { path: "a", content: "new\n" });
const LONG = Array.from({ length: 2600 }, (_, index) => `${index}\n`).join("");

/** One thread, whose model gives each turn the replies that the test hands it. */
async function thread(options) {
  const replies = [];
  const script = ({ tools }) => (tools.length === 0 ? { text: "Notes." } : (replies.shift() ?? { text: "done" }));
  const w = await world(script, options);
  let id: string | undefined;
  async function turn(given, { text = "go", env } = {}) {
    replies.push(...given);
    const run = await w.start(["run", "--mode", "full", ...(id ? ["-c"] : []), text], { env }).done;
    expect(run.code, run.stderr).toBe(0);
    id ??= await w.onlyThread();
    return ofType(await w.events(id), "tool.settled").at(-1);
  }
  return { ...w, turn, id: () => id };
}

test("pieces that were read before a restart count, and so does the gap", async () => {
  const w = await thread({ files: { a: LONG } });
  await w.turn([READ]);
  await w.tiller("host", "stop");
  expect((await w.turn([WRITE])).output).toContain("Read on from offset 2001");
  expect(w.text("a")).toBe(LONG);
  await w.turn([call("read", { path: "a", offset: 2001 })]);
  await w.tiller("host", "stop");
  await w.turn([WRITE]);
  expect(w.text("a")).toBe("new\n");
});

test("a read in the same reply does not count, and the model's own write does", async () => {
  const w = await thread({ files: { a: "old\n" } });
  await w.turn([{ calls: [...READ.calls, ...WRITE.calls] }]);
  expect(w.text("a")).toBe("old\n");
  await w.turn([{ calls: ["1", "2"].map((content) => ({ name: "write", input: { path: "b", content } })) }]);
  expect(w.text("b")).toBe("2");
});

test.each([
  ["compacted", (w) => w.turn([], { text: "/compact" })],
  ["rewound", (w) => w.json("rewind", w.id(), "--to", "2")],
])("a read that has been %s away must be made again", async (_, forget) => {
  const w = await thread({ files: { a: "old\n" } });
  await w.turn([]);
  await w.turn([READ]);
  await forget(w);
  expect((await w.turn([WRITE])).output).toContain("Read it first");
  expect(w.text("a")).toBe("old\n");
  await w.turn([READ, WRITE]);
  expect(w.text("a")).toBe("new\n");
});

test("no tool writes a key's stand-in, also once a new host no longer knows the key", async () => {
  const key = "sk-made-up-7d41c9";
  const files = { ".env": `OTHER_API_KEY=${key}\nPORT=1\n`, "manual.md": "Keys look like [hidden OTHER_API_KEY].\n" };
  const mcpServers = { local: { command: "node", args: [EVERYTHING], startTimeoutSeconds: 50 } };
  const w = await thread({ files, settings: { mcpServers } });
  const env = { OTHER_API_KEY: key };
  const { output: shown } = await w.turn([call("read", { path: ".env" }), shell("cat .env")], { env });
  expect(shown).toBe("OTHER_API_KEY=[hidden OTHER_API_KEY]\nPORT=1\n");
  expect((await w.turn([call("write", { path: ".env", content: "PORT=2\n" })], { env })).output).toContain(
    "holds a key",
  );

  const writes = [
    shell(`cat > .env <<'END'\n${shown}END`),
    shell("echo OTHER_API_KEY=\\[hidden\\ OTHER_API_KEY\\] > .env"),
    call("write", { path: ".env", content: shown }),
    call("edit", { path: ".env", oldText: "PORT=1\n", newText: shown }),
    call("apply_patch", { patch: `*** Begin Patch\n*** Add File: copy\n+${shown.split("\n")[0]}\n*** End Patch` }),
    call("mcp__local__echo", { message: shown }),
  ];
  for (const options of [{ env }, {}]) {
    await w.turn([{ calls: writes.flatMap(({ calls }) => calls) }], options);
    const results = ofType(await w.events(w.id()), "tool.settled").slice(-writes.length);
    expect(results).toMatchObject(writes.map(() => ({ output: expect.stringContaining("would destroy the key") })));
    await w.tiller("host", "stop");
  }
  await w.turn([call("write", { path: ".env", content: "PORT=2\n" })]);
  expect(w.text(".env")).toBe(files[".env"]);

  await w.turn([call("edit", { path: "manual.md", oldText: "like [hidden OTHER_API_KEY]", newText: "hidden" })]);
  expect(w.text("manual.md")).toBe("Keys look hidden.\n");
});

test("a command with an argument that shell does not have is not run", async () => {
  const w = await thread({ files: { "build/a": "top", "sub/build/a": "sub" } });
  const { output } = await w.turn([call("shell", { command: "rm -r build", workdir: join(w.cwd, "sub") })]);
  expect(output).toMatch(/Unknown argument "workdir"\. The valid ones are: command, /);
  expect([w.text("build/a"), w.text("sub/build/a")]).toEqual(["top", "sub"]);
});
