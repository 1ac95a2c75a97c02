import { execFileSync } from "node:child_process";
import { shell, world } from "./world.ts";

/** A world whose model runs the command after the `$ ` in each message, and then says that it did. */
export async function scribeWorld(files, settings = {}) {
  const script = ({ messages }) => {
    const last = messages.findLast(({ text }) => !text.startsWith("[Tiller]"));
    const command = last.role === "user" && /\$ (.*)/s.exec(last.text)?.[1];
    return command ? shell(command) : { text: "done" };
  };
  const w = await world(script, { files, settings: { ...settings, defaults: { model: "test/coder", mode: "full" } } });
  const identity = {
    GIT_AUTHOR_NAME: "t",
    GIT_AUTHOR_EMAIL: "t@t",
    GIT_COMMITTER_NAME: "t",
    GIT_COMMITTER_EMAIL: "t@t",
  };
  Object.assign(w.env, identity);
  const gitIn = (cwd, args, input) => execFileSync("git", args, { cwd, env: w.env, input, encoding: "utf8" });
  return {
    ...w,
    git: (...args) => gitIn(w.cwd, args),
    gitIn,
    /** Runs each message as a turn of one thread, and returns its id. */
    async turns(first, ...others) {
      const id = await w.detach(...[first].flat());
      await w.tiller("wait", id);
      for (const text of others) await w.tiller("run", "--thread", id, text);
      return id;
    },
    heard: () =>
      w.requests
        .at(-1)
        .messages.map(({ text }) => text)
        .join("\n"),
  };
}
