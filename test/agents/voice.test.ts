import { test } from "vitest";
import { expectHandoffsToJoin, phone, speechVendor } from "../support/voice.ts";
import { gate } from "../support/world.ts";
import { agentWorld } from "./rig.ts";

test.each(["openai", "dashscope"])("with %s, spoken handoffs join a job that Qwen Code works on", async (dialect) => {
  const [w, speech, held] = [await agentWorld("qwen"), await speechVendor(dialect), gate()];
  const fixed = { text: "The login test is fixed." };
  w.replies.push(held.hold(fixed), fixed);
  Object.assign(w.env, speech.env);
  w.configure({ defaults: { agent: "qwen", mode: "full" }, voice: speech.voice });
  const { url } = await w.json("web", "--port", "0");
  const { token } = await w.json("token", "create");
  await expectHandoffsToJoin(await phone({ url, token, cwd: w.cwd }, speech), speech.vendor, held, w.requests);
});
