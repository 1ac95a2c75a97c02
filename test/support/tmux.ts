// A real terminal, with a server and a socket of the test's own.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { eventually } from "./world.ts";

/** Runs `tiller ARGS` in a shell, which stays when that ends. */
export function inTmux(w, args = "", { columns = 100, rows = 30, env = {} } = {}) {
  const socket = join(w.root, `tmux-${Math.random().toString(36).slice(2, 8)}`);
  const options = { env: { ...w.env, LANG: "C.UTF-8", BIN: w.bin, PS1: "$ ", ...env }, encoding: "utf8" };
  const tmux = (...words) => execFileSync("tmux", ["-u", "-S", socket, "-f", "/dev/null", ...words], options);
  tmux("new-session", "-d", "-x", String(columns), "-y", String(rows), "-c", w.cwd, "exec bash --norc --noprofile");
  onTestFinished(() => void tmux("kill-server"));

  const press = (...keys) => void tmux("send-keys", ...keys);
  const type = (text) => press("-l", "--", text);
  const text = () => tmux("capture-pane", "-p", "-S", "-");
  const terminal = {
    tmux,
    press,
    type,
    /** With the scrollback. */
    text,
    shows: (wanted) => eventually(() => expect(text()).toMatch(wanted)),
    lacks: (unwanted) => eventually(() => expect(text()).not.toMatch(unwanted)),
    async enter(words, key = "Enter") {
      type(words);
      await terminal.shows(new RegExp(`─\\n ${RegExp.escape(words)}`));
      press(key);
    },
    run(words) {
      type(`clear; node "$BIN" ${words}; echo "exit $?"`);
      press("Enter");
    },
    paste(pasted) {
      tmux("set-buffer", "--", pasted);
      tmux("paste-buffer", "-p");
    },
  };
  terminal.run(args);
  return terminal;
}
