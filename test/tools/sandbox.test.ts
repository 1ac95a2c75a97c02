// The built program, with real bubblewrap.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { openHome } from "../../src/config/home.ts";
import { knock, LACKS_BUBBLEWRAP, listener, sleepers } from "../support/sandbox.ts";
import { call, eventually, ofType, ROOT, shell, steps, world } from "../support/world.ts";

const outside = (command) => call("shell", { command, outsideSandbox: true });
const results = async (w) => ofType(await w.events(await w.onlyThread()), "tool.settled");

describe.skipIf(LACKS_BUBBLEWRAP)("in edit mode", () => {
  test("a command cannot write outside the folder or open a loopback port, until the person lets it out", async () => {
    const both = `touch ../escaped; ${await listener()}`;
    const w = await world(steps(shell('echo "key:$TEST_KEY" > inside; mkdir .claude'), shell(both), outside(both)));
    const held = await w.tiller("run", "--mode", "edit", "go");
    expect(held).toMatchObject({ code: 3, stderr: expect.stringMatching(/made \.claude.*needs approval/s) });
    const id = await w.onlyThread();
    await w.json("deny", id);
    const { code, stderr } = await w.tiller("wait", id);
    expect([code, w.text("inside"), w.text("../escaped")]).toEqual([3, "key:\n", undefined]);
    expect([".claude", ".claude.held"].map((name) => existsSync(join(w.cwd, name)))).toEqual([false, true]);
    expect(stderr).toMatch(/needs approval: it asks to run outside the sandbox/s);
    expect(w.requests.at(-1).messages.at(-1).text).toMatch(/Read-only.*ECONNREFUSED.*outsideSandbox/s);

    await w.json("approve", id);
    await w.tiller("wait", id);
    expect([w.text("../escaped"), w.requests.at(-1).messages.at(-1).text]).toEqual(["", "connected\n"]);
  });

  test.each([
    ["in the home", {}, false],
    ["moved to a short path, with the network and Unix sockets allowed", { network: true, unixSockets: true }, true],
  ])("a command cannot approve its own request, with the host's socket %s", async (_, sandbox, isLong) => {
    const approve = () => `${knock({ path: openHome(w.env).socket })}; node ${w.bin} approve "$(cat id)"`;
    const waiting = () => `until [ -e go ]; do sleep 0.02; done; node ${w.bin} --version; ${approve()}; echo "code $?"`;
    const script = steps(
      () => call("shell", { command: `(${waiting()}) > log 2>&1`, background: true }),
      outside("touch ../escaped"),
    );
    // A folder on PATH can be read also under /tmp, which is where this checkout may be.
    const w = await world(script, { settings: { sandbox } });
    w.env.PATH += `:${ROOT}`;
    if (isLong) {
      w.env.TILLER_HOME = join(w.root, "h".repeat(100));
      execFileSync("cp", ["-r", w.home, w.env.TILLER_HOME]);
    }
    expect((await w.tiller("run", "--mode", "edit", "go")).code).toBe(3);
    w.put("id", await w.onlyThread());
    w.put("go", "");
    await eventually(() => expect(w.text("log")).toContain("code "));
    expect(w.text("log")).toMatch(new RegExp(`^\\d.*\n${isLong ? "ENOENT" : "EPERM"}\ntiller: .*\ncode [12]\n$`));
    expect([(await w.json("ls"))[0].state, w.text("../escaped")]).toEqual(["waiting", undefined]);

    // The very same command does approve from outside.
    expect((await w.launch(["sh", "-c", approve()]).done).stdout).toBe("connected\nApproved.\n");
    await eventually(() => expect(w.text("../escaped")).toBe(""));
  });

  test("the death of the host ends all that is in the sandbox, and the next host says so of the job", async () => {
    const { three, count } = sleepers();
    const readJob = ({ messages }) => call("shell", { job: /job-\w+/.exec(JSON.stringify(messages))[0] });
    const w = await world(steps(call("shell", { command: three, background: true }), { text: "started" }, readJob));
    expect((await w.tiller("run", "--mode", "edit", "go")).code).toBe(0);
    await eventually(() => expect(count()).toBe(3));
    await w.killHost();
    await eventually(() => expect(count()).toBe(0));
    await w.tiller("run", "--continue", "and now?");
    expect(w.requests.at(-1).messages.at(-1).text).toContain("is not running: it was killed, or ended with the host");
  });

  test("the settings let npm install from a registry, and hold for --verify too", async () => {
    const registry = createServer((request, response) => {
      const dist = { tarball: `http://${request.headers.host}/tiny.tgz` };
      const versions = { "1.0.0": { name: "tiny", version: "1.0.0", dist } };
      const listing = JSON.stringify({ name: "tiny", "dist-tags": { latest: "1.0.0" }, versions });
      response.end(request.url === "/tiny.tgz" ? readFileSync(join(w.root, "tiny.tgz")) : listing);
    });
    await once(registry.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void registry.close());
    const flags = `--registry http://127.0.0.1:${registry.address().port} --no-audit --no-fund --no-update-notifier`;
    const w = await world(steps(shell(`npm install ${flags} tiny`)), {
      files: { "package.json": "{}", "../package/package.json": '{ "name": "tiny", "version": "1.0.0" }' },
      settings: { sandbox: { network: true, writable: ["~/.npm"] } },
    });
    execFileSync("tar", ["czf", "tiny.tgz", "package"], { cwd: w.root });
    expect((await w.tiller("run", "--mode", "edit", "--verify", "touch ~/.npm/verified", "go")).code).toBe(0);
    expect(await results(w)).toMatchObject([{ output: expect.stringContaining("added 1 package") }, { status: "ok" }]);
    expect(
      ["project/node_modules/tiny", ".npm/_cacache", ".npm/verified"].filter((path) => !existsSync(join(w.root, path))),
    ).toEqual([]);
  });
});
