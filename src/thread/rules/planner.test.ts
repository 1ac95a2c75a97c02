import { expect, test } from "vitest";
import { planSwitch } from "./planner.ts";

const can = (switchModel) => ({ steer: false, resume: true, images: false, switchModel });
const session = (id, status, more = {}) => ({ id, agent: "a", status, capabilities: can(true), ...more });
const byNegotiation = ({ switchModel }) => (switchModel ? "next_turn" : "reject");
const always = (verdict) => ({ verdict: () => verdict });

function plan({ to = {}, facts = {}, sessions = [session("s1", "live")], hasConversation = true }) {
  const place = { agent: "a", model: "m", mode: "ask", cwd: "/p" };
  const store = { driver: "acp", key: "k" };
  return planSwitch({
    current: { ...place, ...store, hasConversation },
    target: {
      ...place,
      ...to,
      facts: facts === null ? undefined : { ...store, capabilities: can(false), verdict: byNegotiation, ...facts },
    },
    sessions,
  });
}

const handoff = (...release) => ({ plan: "create_with_handoff", release });
const restart = (...release) => ({ plan: "restart_and_resume", release });
const inSession = { plan: "switch_model_in_session", release: [] };
const other = { model: "other" };
const dead = [session("s1", "stopped"), session("s2", "failed")];

test.each([
  ["1: an unknown or disabled target", { facts: null, to: { agent: "b" } }, { error: "unknown_agent" }],
  ["2: no live session and no conversation", { sessions: [], hasConversation: false }, handoff()],
  ["3: another driver", { to: { agent: "b" }, facts: { driver: "pi" } }, handoff("s1")],
  ["3: another key", { to: { agent: "b" }, facts: { key: "other" } }, handoff("s1")],
  ["4: a model that needs a handoff", { to: other, facts: always("handoff") }, handoff("s1")],
  ["5: a model that cannot change", { to: other, facts: always("reject") }, { error: "model_is_fixed" }],
  ["5 comes before 6", { to: { ...other, mode: "full" }, facts: always("reject") }, { error: "model_is_fixed" }],
  ["6: another agent of the same driver and key", { to: { agent: "b" } }, restart("s1")],
  ["6: such an agent, whatever the verdict", { to: { agent: "b", ...other }, facts: always("reject") }, restart("s1")],
  ["6: another mode", { to: { mode: "full" } }, restart("s1")],
  ["6: another folder", { to: { cwd: "/q" } }, restart("s1")],
  ["6 comes before 7", { to: { ...other, mode: "full" } }, restart("s1")],
  ["7: a model that changes in the session", { to: other }, inSession],
  ["8: a model that needs a restart", { to: other, facts: always("restart") }, restart("s1")],
  ["9: nothing differs", { facts: always("reject") }, { plan: "reuse", release: [] }],
  ["9: a live session needs no conversation", { hasConversation: false }, { plan: "reuse", release: [] }],
])("row %s", (_, situation, expected) => {
  expect(plan(situation)).toEqual(expected);
});

test.each([
  ["a newer stopped record", [session("s1", "live"), session("s2", "stopped")], "s1"],
  ["a newer failed record", [session("s1", "live"), session("s2", "failed")], "s1"],
  ["an older live one", [session("s1", "live"), session("s2", "live")], "s2"],
  ["another agent's newer live one", [session("s1", "live"), session("s2", "live", { agent: "b" })], "s1"],
])("a restart releases the newest live session, and not %s", (_, sessions, released) => {
  expect(plan({ to: other, facts: always("restart"), sessions })).toEqual(restart(released));
});

test("a handoff releases every live session, and no dead one", () => {
  const sessions = [session("s1", "live"), session("s2", "stopped"), session("s3", "live")];
  expect(plan({ to: { agent: "b" }, facts: { key: "other" }, sessions })).toEqual(handoff("s1", "s3"));
});

test("with all sessions dead, a conversation gives a restart and none a handoff, and neither releases anything", () => {
  const situation = { to: other, facts: always("restart"), sessions: dead };
  expect(plan(situation)).toEqual(restart());
  expect(plan({ ...situation, hasConversation: false })).toEqual(handoff());
});

test("a conversation whose session is gone goes to an agent with another key by handoff", () => {
  expect(plan({ to: { agent: "b" }, facts: { key: "other" }, sessions: dead })).toEqual(handoff());
});

test("the verdict rests on the live session, else on the newest dead one, else on the driver", () => {
  const fixed = { capabilities: can(false) };
  const verdictWith = (...sessions) => plan({ to: other, sessions });
  expect(verdictWith(session("s1", "stopped", fixed), session("s2", "stopped"))).toEqual(inSession);
  expect(verdictWith(session("s1", "stopped"), session("s2", "failed", fixed))).toEqual({ error: "model_is_fixed" });
  expect(verdictWith(session("s1", "live"), session("s2", "failed", fixed))).toEqual(inSession);
  expect(verdictWith()).toEqual({ error: "model_is_fixed" });
  expect(plan({ to: other, sessions: [], facts: { capabilities: can(true) } })).toEqual(inSession);
});
