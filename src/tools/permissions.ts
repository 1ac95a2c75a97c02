import { relative, sep } from "node:path";
import type { Mode } from "../thread/events.ts";
import { isInside } from "./paths.ts";
import type { Access } from "./tool.ts";

/** Every path is real. `home` is Tiller's. */
interface Scope {
  mode: Mode;
  cwd: string;
  home: string;
  outputFolder: string;
}

export type Judgement = { verdict: "allow" } | { verdict: "ask" | "refuse"; why: string };

const OUTSIDE = "it is outside the thread's folder";
/** What these hold decides which programs run later, so an edit there is as good as a command. */
const GUARDED_NAMES = [
  ...[".git", ".tiller", ".claude", ".codex", ".pi", ".opencode", ".qwen", ".gemini"],
  ...[".mcp.json", "opencode.json", "opencode.jsonc"],
];

export function judge(access: Access, scope: Scope): Judgement {
  const why = scope.mode === "full" ? undefined : objection(access, scope);
  if (why === undefined) return { verdict: "allow" };
  return { verdict: scope.mode === "read" ? "refuse" : "ask", why };
}

/** What the agent is told of a call that the mode rules out. */
export function refusal(why: string, mode: Mode): string {
  return `Refused: ${why}, which the ${mode} mode does not allow.`;
}

/** What it is told of one that a person denied. */
export function denial(note: string | undefined): string {
  return `This call was denied, and did not run. ${note ? `The reason given: ${note}` : "Do not try it another way."}`;
}

function objection(access: Access, { mode, cwd, home, outputFolder }: Scope): string | undefined {
  switch (access.type) {
    case "command":
      return "it runs a command";
    case "fetch":
      return access.isPrivate ? "its address is a private one" : "it uses the network";
    case "other":
      return "it may do more than read the thread's folder";
    case "read":
      return isInside(cwd, access.path) || isInside(outputFolder, access.path) ? undefined : OUTSIDE;
    case "edit": {
      const paths = [access.path, access.named];
      if (paths.some((path) => isInside(home, path))) return "it changes Tiller's own files";
      if (!isInside(cwd, access.path)) return OUTSIDE;
      const segments = paths.flatMap((path) => relative(cwd, path).toLowerCase().split(sep));
      const guarded = GUARDED_NAMES.find((name) => segments.includes(name));
      if (guarded !== undefined) return `it changes ${guarded}`;
      return mode === "edit" ? undefined : "it changes a file";
    }
  }
}
