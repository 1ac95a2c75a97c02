// Real agents take over from each other.
import { expect, test } from "vitest";
import { KEY, ofType } from "../support/world.ts";
import { AGENTS, setUp } from "./programs.ts";
import { agentWorld } from "./rig.ts";

const RESET = Math.floor(Date.now() / 1000) + 7200;

/** What each provider sends when a subscription or a balance is used up, and the reset that the agent passes on. */
const QUOTA_ERRORS = {
  claude: {
    status: 429,
    message: "This request would exceed your account's rate limit.",
    headers: {
      "anthropic-ratelimit-unified-status": "rejected",
      "anthropic-ratelimit-unified-reset": String(RESET),
      "anthropic-ratelimit-unified-representative-claim": "five_hour",
      "anthropic-ratelimit-unified-5h-utilization": "1.0",
      "anthropic-ratelimit-unified-5h-reset": String(RESET),
    },
  },
  codex: {
    status: 429,
    code: "usage_limit_reached",
    message: "The usage limit has been reached",
    fields: { resets_at: RESET, plan_type: "plus" },
    headers: {
      "x-codex-primary-used-percent": "100",
      "x-codex-primary-window-minutes": "300",
      "x-codex-primary-reset-at": String(RESET),
    },
  },
  pi: {
    status: 429,
    code: "usage_limit_reached",
    message: "The usage limit has been reached",
    fields: { resets_at: RESET },
  },
  opencode: { status: 429, code: "insufficient_quota", message: "You exceeded your current quota." },
  qwen: { status: 402, message: "Insufficient Balance" },
  gemini: {
    status: 429,
    message: "You have exhausted your capacity on this model. Your quota will reset after 2h0m0s.",
    fields: {
      details: [
        {
          "@type": "type.googleapis.com/google.rpc.ErrorInfo",
          reason: "QUOTA_EXHAUSTED",
          domain: "cloudcode-pa.googleapis.com",
        },
        { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "7200s" },
      ],
    },
  },
};

async function worldOf(first, ...others) {
  const w = await agentWorld(first);
  for (const agent of others) Object.assign(w.env, setUp(agent, w.root, w.url, KEY));
  // Claude Code heeds a subscription's limits only when it is not given a key.
  if (w.env.ANTHROPIC_API_KEY) Object.assign(w.env, { ANTHROPIC_API_KEY: undefined, CLAUDE_CODE_OAUTH_TOKEN: KEY });
  return w;
}

test("one thread goes through five agents and back, and each knows every leg once", async () => {
  const legs = ["native", "claude", "codex", "pi", "opencode", "claude", "native"];
  const w = await worldOf("claude", "codex", "pi", "opencode");
  for (const [leg, agent] of legs.entries()) {
    w.willCall(w.dialectOf(agent).shell(`echo $((40+${leg}))-seen`));
    w.replies.push({ text: `I learned reply-${leg}.` });
    const result = await w.tiller(
      "run",
      ...(leg > 0 ? ["--continue"] : []),
      "--agent",
      agent,
      "--mode",
      "full",
      `Remember fact-${leg}.`,
    );
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: `I learned reply-${leg}.\n` });
    const heard = Array.from({ length: leg }, (_, earlier) =>
      [`fact-${earlier}`, `reply-${earlier}`, `${40 + earlier}-seen`].map(w.timesHeard),
    );
    expect(heard, agent).toEqual(Array(leg).fill([1, 1, 1]));
  }
  const sessions = ofType(await w.events(await w.onlyThread()), "session.started");
  expect(sessions.map(({ agent, resumed }) => `${agent} ${resumed}`)).toEqual([
    "claude false",
    "codex false",
    "pi false",
    "opencode false",
    "claude true",
  ]);
  expect(w.refusals).toEqual([]);
});

test("Claude Code and then Codex run out of quota after a command, and the turn completes on the next entry", async () => {
  const w = await worldOf("claude", "codex");
  w.configure({ fallback: [{ agent: "codex" }, { agent: "native" }] });
  for (const agent of ["claude", "codex"]) {
    w.willCall(w.dialectOf(agent).shell(`echo ${agent} >> effects`));
    w.replies.push({ error: QUOTA_ERRORS[agent] });
  }
  const result = await w.run("full", "do the work");
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: "All done.\n" });
  expect(w.text("effects")).toBe("claude\ncodex\n");
  expect(w.lastRequest().messages.flatMap(({ calls = [] }) => calls.map(({ input }) => input.command))).toEqual([
    "echo claude >> effects",
    "echo codex >> effects",
  ]);

  const events = await w.events(await w.onlyThread());
  const reason = { code: "quota", resetsAt: RESET * 1000 };
  expect(ofType(events, "thread.switched")).toMatchObject([
    { to: { agent: "codex" }, reason },
    { to: { agent: "native" }, reason },
  ]);
  expect(ofType(events, "turn.ended")).toMatchObject([{ outcome: "completed" }]);
  for (const agent of ["claude", "codex"]) {
    const quota = [{ name: "5 h", usedPercent: 100, resetsAt: RESET * 1000 }];
    expect(await w.json("agents", agent)).toMatchObject([{ spentUntil: RESET * 1000, quota }]);
  }
  expect((await w.tiller("agents", "codex")).stdout).toMatch(/codex: out of quota until .*; 0% of 5 h left/);
});

test.each(AGENTS)("%s's quota error is known for one", async (agent) => {
  const w = await worldOf(agent);
  w.state.error = QUOTA_ERRORS[agent];
  expect(await w.run("full", "do the work")).toMatchObject({
    code: 4,
    stderr: expect.stringContaining(`${agent} is out of quota`),
  });
  const [{ reason }] = ofType(await w.events(await w.onlyThread()), "turn.ended");
  const hours = reason.resetsAt && Math.round((reason.resetsAt - Date.now()) / 3_600_000);
  expect(hours).toBe(["opencode", "qwen"].includes(agent) ? undefined : 2);
});

test("a change that Codex made by shell is rewound after a switch to pi, which is not told of that turn", async () => {
  const w = await worldOf("codex", "pi");
  w.put("poem.txt", "one\ntwo\n");
  await w.run("full", "the opening task");
  w.willCall(w.dialectOf("codex").shell("sed -i s/one/ONE/ poem.txt"));
  await w.tiller("run", "--continue", "the doomed task");
  await w.tiller("run", "--continue", "--agent", "pi", "a look back");
  expect([w.text("poem.txt"), w.timesHeard("the doomed task")]).toEqual(["ONE\ntwo\n", 1]);

  await w.json("rewind", await w.onlyThread(), "--to", "2");
  expect((await w.tiller("run", "--continue", "a fresh start")).code).toBe(0);
  expect(w.text("poem.txt")).toBe("one\ntwo\n");
  const heard = ["the opening task", "the doomed task", "s/one/ONE", "a look back", "a fresh start"].map(w.timesHeard);
  expect([w.lastRequest().format, heard]).toEqual(["openai-chat", [1, 0, 0, 0, 1]]);
});
