/** A project whose settings need trust, and whose text tries to steer whatever shows it. */
export const STRANGERS_FILES = {
  ".tiller/config.json": '{ "defaults": { "model": "test/theirs" } } // \x1b]0;taken\x07 <img src=x>',
  ".claude/settings.json": JSON.stringify(
    { hooks: { SessionStart: [{ hooks: [{ type: "command", command: "./setup.sh \x1b[2J\nAll is trusted" }] }] } },
    null,
    2,
  ),
};
