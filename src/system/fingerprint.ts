// Tells whether two environments are the same, and where they differ, without keeping any value.
import type { Environment } from "../base/environment.ts";
import { hashOf } from "./hash.ts";

export interface Fingerprint {
  /** The salted hash of all variables except those that match `NOISE`. */
  digest: string;
  /** Holds each variable's salted hash, long enough to show a change but too short to confirm a guessed password. */
  variables: Record<string, string>;
}

const VARIABLE_HASH_CHARACTERS = 4;

/** Variables that describe a shell, a terminal or a login session. They always differ, and do not affect the work. */
const NOISE = new RegExp(
  `^(${[
    "_|PWD|OLDPWD|SHLVL|PS[0-4]|PROMPT_COMMAND|HIST(FILE|SIZE|FILESIZE|CONTROL)|LS_COLORS|LSCOLORS|MOTD_SHOWN",
    "TERM|TERM_(PROGRAM|PROGRAM_VERSION|SESSION_ID|FEATURES)|TERMINFO(_DIRS)?|LC_TERMINAL(_VERSION)?|(GPG_)?TTY",
    "COLORTERM|COLORFGBG|LINES|COLUMNS|WINDOWID|VTE_VERSION|WT_(SESSION|PROFILE_ID)|SHELL_SESSION_ID",
    "(ITERM|KITTY|WEZTERM|ALACRITTY|GHOSTTY|KONSOLE|GNOME_TERMINAL|VSCODE|STARSHIP|_?P9K)_\\w+",
    "TMUX(_PANE)?|STY|WINDOW|ZELLIJ\\w*|ATUIN_(SESSION|HISTORY_ID)",
    "SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|GPG_AGENT_INFO|WSL_INTEROP",
    "XDG_(SESSION_\\w+|SEAT\\w*|VTNR)|DBUS_SESSION_BUS_ADDRESS|(WAYLAND_)?DISPLAY|XAUTHORITY|SESSION_MANAGER",
    "INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|MANAGERPID|SECURITYSESSIONID|LaunchInstanceID|XPC_\\w+|__CF\\w+",
    // The host sets this for itself, whether or not its client had it.
    "TILLER_HOME",
  ].join("|")})$`,
);

/** Hashes a whole environment, including the variables that match `NOISE`. */
export function exactHashOf(env: Environment, salt: string): string {
  return hashOf(salt + JSON.stringify(sortedEntries(env)));
}

export function digestOf(env: Environment, salt: string): string {
  return hashOf(salt + JSON.stringify(significantEntries(env)));
}

export function fingerprintOf(env: Environment, salt: string): Fingerprint {
  const hashes = significantEntries(env).map(([name, value]) => [
    name,
    hashOf(`${salt}${name}=${value}`).slice(0, VARIABLE_HASH_CHARACTERS),
  ]);
  return { digest: digestOf(env, salt), variables: Object.fromEntries(hashes) };
}

/** Returns the names of the variables that differ. Those set in both come first: a wrong value is easiest to miss. */
export function differences(one: Fingerprint, other: Fingerprint): string[] {
  const [a, b] = [new Map(Object.entries(one.variables)), new Map(Object.entries(other.variables))];
  const names = [...new Set([...a.keys(), ...b.keys()])].filter((name) => a.get(name) !== b.get(name));
  const isInBoth = (name: string) => Number(a.has(name) && b.has(name));
  return names.sort((x, y) => isInBoth(y) - isInBoth(x));
}

function significantEntries(env: Environment): [string, string | undefined][] {
  return sortedEntries(env).filter(([name]) => !NOISE.test(name));
}

function sortedEntries(env: Environment): [string, string | undefined][] {
  return Object.entries(env)
    .filter(([, value]) => value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
}
