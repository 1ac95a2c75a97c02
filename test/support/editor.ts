// An editor that drives the built `tiller acp` over its stdio. It uses no SDK, so it sees each frame as it was sent.
import { expect, onTestFinished } from "vitest";
import { faultsIn } from "./acp-schema.ts";

const RANKS = { pending: 0, in_progress: 1, completed: 2, failed: 2 };

export const TERMINALS = { _meta: { terminal_output: true } };
export const NOTICES = { session: { notices: {} } };
export const FORMS = { elicitation: { form: {} } };

export const choose = (optionId) => ({ outcome: { outcome: "selected", optionId } });
export const textOf = (content) => content.map((item) => item.content?.text ?? "").join("");

/** Every test that uses it also checks each frame against the schema, and the order of each call's updates. */
export async function editor(w, { args = [], capabilities = {}, env = {} } = {}) {
  const { child, done } = w.start(["acp", ...args], { input: true, env });
  const frames = [];
  const faults = [];
  const asked = new Map();
  const watchers = new Set();
  const write = (frame) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`);

  let rest = "";
  child.stdout.on("data", (text) => {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const frame of lines.map((line) => JSON.parse(line))) {
      frames.push(frame);
      faults.push(...faultsIn(frame, asked.get(frame.id)));
    }
    for (const watcher of watchers) watcher();
  });

  /** The first truthy result of `look`, now or after a frame. */
  const until = (look) =>
    new Promise((resolve, reject) => {
      const check = () => {
        const found = look();
        if (found && watchers.delete(check)) resolve(found);
      };
      watchers.add(check);
      check();
      done.then(({ code, stderr }) => reject(new Error(`tiller acp ended with ${code}: ${stderr}`)));
    });

  /** Resolves with the result, or with `{ error }`. */
  const request = (method, params) => {
    const id = `r${asked.size}`;
    asked.set(id, method);
    write({ id, method, params });
    const answer = until(() => frames.find((frame) => frame.id === id && !frame.method));
    const result = answer.then(({ result, error }) => result ?? { error });
    // A test may leave a prompt unanswered on purpose.
    result.catch(() => {});
    return result;
  };

  const updates = (kind?) =>
    frames.flatMap(({ params }) => params?.update ?? []).filter((update) => !kind || update.sessionUpdate === kind);
  /** Each call's updates, in the order in which the calls appeared. */
  const calls = () => [
    ...Map.groupBy(
      updates().filter(({ toolCallId }) => toolCallId),
      ({ toolCallId }) => toolCallId,
    ).values(),
  ];
  const said = (kind = "agent_message_chunk") =>
    updates(kind)
      .map(({ content }) => content.text ?? "")
      .join("");

  onTestFinished(() => {
    expect(faults).toEqual([]);
    if (e.hasReloaded) return;
    for (const call of calls()) {
      expect(call.map(({ sessionUpdate }) => sessionUpdate === "tool_call")).toEqual(
        call.map((_, index) => index === 0),
      );
      const ranks = call.map(({ status }) => RANKS[status]);
      expect(ranks).toEqual(ranks.toSorted());
      expect(ranks.slice(0, -1)).not.toContain(RANKS.completed);
    }
  });

  const blocks = (prompt) => (typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt);
  let dialogs = 0;
  const e = {
    child,
    done,
    frames,
    until,
    request,
    updates,
    calls,
    said,
    sessionId: undefined,
    hasReloaded: false,
    hears: (text) => until(() => said().includes(text)),
    /** Each call as it stands after all of its updates. */
    finalCalls: () => calls().map((call) => Object.assign({}, ...call)),
    activity: () => updates("session_info_update").map(({ _meta }) => _meta.tiller),
    async open(method = "session/new", params = {}) {
      const result = await request(method, { cwd: w.cwd, mcpServers: [], ...params });
      e.hasReloaded ||= params.sessionId !== undefined && params.sessionId === e.sessionId;
      e.sessionId = result.sessionId ?? params.sessionId;
      return result;
    },
    ask: (method, params = {}) => request(method, { sessionId: e.sessionId, ...params }),
    prompt: (prompt) => e.ask("session/prompt", { prompt: blocks(prompt) }),
    steer: (prompt, more = {}) => e.ask("_session/steering", { prompt: blocks(prompt), ...more }),
    cancel: () => write({ method: "session/cancel", params: { sessionId: e.sessionId } }),
    /** The agent's next request. */
    async dialog() {
      const index = dialogs++;
      const { id, method, params } = await until(() => frames.filter((frame) => frame.method && "id" in frame)[index]);
      return {
        method,
        ...params,
        reply: (result) => write({ id, result }),
        fail: () => write({ id, error: { code: -32603, message: "The editor cannot ask." } }),
        withdrawn: () =>
          until(() => frames.some((frame) => frame.method === "$/cancel_request" && frame.params.requestId === id)),
      };
    },
  };
  const introduction = await request("initialize", { protocolVersion: 1, clientCapabilities: capabilities });
  return Object.assign(e, { introduction });
}

/** An editor with a new session. */
export async function session(w, options = {}) {
  const e = await editor(w, options);
  const opened = await e.open();
  expect(opened.error).toBeUndefined();
  return Object.assign(e, { opened });
}
