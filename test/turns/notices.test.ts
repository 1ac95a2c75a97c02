// Some notices are given only once to a thread. They must be neither lost nor repeated.
import { expect, test } from "vitest";
import { Client } from "../../src/api/client.ts";
import { socketTransport } from "../../src/api/socket.ts";
import { openHome } from "../../src/config/home.ts";
import { puppet, puppetWorld } from "../support/puppets.ts";
import { ofType, steps, world } from "../support/world.ts";

const noticesLike = (events, pattern) => ofType(events, "notice").filter(({ text }) => pattern.test(text));

test("the warning about withheld settings outlasts a first turn that fails before it is given", async () => {
  // The word on its command line makes Tiller take the puppet for Qwen Code, from which it can withhold settings.
  const w = await puppetWorld({
    settings: { agents: { puppet: puppet(["qwen"]) } },
    files: { ".qwen/settings.json": JSON.stringify({ mcpServers: { a: { command: "a" } } }) },
  });
  const failed = await w.run("--mode", "full", "--model", "unheard-of", "one");
  expect(failed).toMatchObject({ code: 2, stderr: expect.stringContaining("unheard-of") });
  expect((await w.run("--continue", "--model", "small", "two")).code).toBe(0);
  expect(noticesLike(await w.events(await w.onlyThread()), /starts without \.qwen/)).toHaveLength(1);
});

test("a client that gives no environment is told only once that the thread has the host's", async () => {
  const w = await world(steps());
  await w.tiller("host", "start");
  const client = new Client(socketTransport(openHome(w.env).socket));
  const { id } = await client.create({ key: "new", cwd: w.cwd, mode: "read" });
  for (const key of ["one", "two"]) {
    await client.command(id, { type: "send", key, text: key });
    expect((await w.tiller("wait", id)).code).toBe(0);
  }
  expect(noticesLike(await w.events(id), /uses the host's/)).toHaveLength(1);
});
