// Generates a small project, and plausible prompts, replies and tool arguments for it.
import type { JsonObject } from "../../base/json.ts";
import type { Random } from "./random.ts";
import { SITE } from "./site.ts";

/**
 * Every side effect writes a unique tag to a file, so the files alone show what ran and how often. The tag begins with
 * `doomed` if its call came in a broken reply, and with `fx` otherwise.
 */
export const EFFECT_TAG = /\b(?:fx|doomed)-[\d-]+\b/g;
/** Commands write the pids of their background processes to this file. */
export const PID_FILE = "background.pids";
export const KEY_VARIABLE = "SIM_API_KEY";
/** This file lies outside the project, so a thread needs approval to read it. */
export const OUTSIDE_FILE = "../outside.txt";

export const SKILL = "release";
/** Every subagent's task begins with these words. */
export const SUBAGENT_TASK = "Run this errand";

const MODULES = ["cart", "login", "parser", "router", "invoice", "cache"] as const;
const TASKS = ["Fix the failing test in", "Add validation to", "Explain", "Speed up", "Tidy the errors in"] as const;
const FOLLOW_UPS = [
  "Also update the changelog",
  "Keep the public names",
  "Add a test for it",
  "Mind the café ☕ case",
] as const;
const SENTENCES = [
  "The loop stops one item early.",
  "That path is only taken for an empty list.",
  "I changed the check and the test passes.",
  "Names such as Zoë, 東京 and 🚀 are handled too.",
  "The second call can reuse the result.\u2028It is cached.",
  'It prints "data: [DONE]" with a \\ in it.',
] as const;
const ANCHOR = "// end of module";

export class ScenarioProject {
  readonly files: Record<string, string> = {};
  readonly #random: Random;
  readonly #sources: [string, ...string[]];

  constructor(random: Random) {
    const source = () => `src/${random.pick(MODULES)}.js`;
    this.#random = random;
    this.#sources = [source(), source(), source()];
    for (const path of this.#sources) {
      const lines = ["export function total(items) {", "  return items.length - 1;", "}", ANCHOR, ""];
      this.files[path] = (random.chance(0.15) ? "\ufeff" : "") + lines.join(random.chance(0.25) ? "\r\n" : "\n");
    }
    if (random.chance(0.5)) this.files["AGENTS.md"] = "Run the tests before you finish.\n";
  }

  prompt(label: string): string {
    return `${this.#random.pick(TASKS)} ${this.#random.pick(this.#sources)} (${label})`;
  }

  followUp(label: string): string {
    return `${this.#random.pick(FOLLOW_UPS)} (${label})`;
  }

  prose(label: string): string {
    const sentences = Array.from({ length: this.#random.int(1, 3) }, () => this.#random.pick(SENTENCES));
    return `${sentences.join(" ")} (${label})`;
  }

  markdown(label: string): string {
    return `## Result\n\n- ${this.prose(label)}\n\n| File | Lines |\n|---|---|\n| \`a.js\` | 3 |\n\n\`\`\`js\ntotal([]); // <b>0</b>\n\`\`\`\n`;
  }

  /** Returns arguments for a tool. Some are chosen to make the tool fail. */
  input(tool: string, label: string): JsonObject {
    const random = this.#random;
    const tag = `fx-${label.replaceAll(".", "-")}`;
    const path = random.chance(0.1) ? "src/missing.js" : random.pick(this.#sources);
    switch (tool) {
      case "write":
        return { path: `notes/${label}.md`, content: `${tag}\n` };
      case "edit":
        return { path, oldText: random.chance(0.1) ? "// end of modules" : ANCHOR, newText: `// ${tag}\n${ANCHOR}` };
      case "glob":
        return { pattern: "src/*.js" };
      case "grep":
        return { pattern: "total", include: "*.js" };
      case "shell": {
        const extras = [
          random.chance(0.15) && `sleep 600 & echo $! >> ${PID_FILE}`,
          random.chance(0.1) && `echo $${KEY_VARIABLE}`,
          random.chance(0.5) && `sleep ${random.pick(["0.01", "0.05", "0.2"])}`,
          random.chance(0.2) && "exit 1",
        ];
        const command = ["echo building", `echo ${tag} >> build.log`, ...extras].filter(Boolean).join("; ");
        return random.chance(0.1) ? { command: `${command}; sleep 600`, background: true } : { command };
      }
      case "apply_patch": {
        const added = [`*** Add File: notes/${label}.md`, `+${tag}`];
        const updated = [`*** Update File: ${path}`, "@@", `+// ${tag}-2`, ` ${ANCHOR}`];
        return { patch: ["*** Begin Patch", ...added, ...updated, "*** End Patch"].join("\n") };
      }
      case "todowrite":
        return {
          todos: [{ content: `Check the totals (plan ${label})`, status: random.pick(["pending", "completed"]) }],
        };
      case "webfetch":
        return { url: `${SITE}/${random.pick(["guide", "manual", "manual", "moved", "missing"])}` };
      case "websearch":
        return { query: "count every item" };
      case "skill":
        return { name: random.chance(0.1) ? "missing" : SKILL };
      case "subagent":
        return { task: `${SUBAGENT_TASK}: ${tag}`, ...(random.chance(0.1) && { agent: "nobody" }) };
      case "question":
        return { question: `Which way? (question ${label})`, options: ["The short one", "The safe one"] };
      default:
        return { path };
    }
  }
}

/** Counts how often each effect tag occurs in a text. */
export function countEffects(text: string): Map<string, number> {
  const counts = new Map<string, number>();
  for (const [tag] of text.matchAll(EFFECT_TAG)) counts.set(tag, (counts.get(tag) ?? 0) + 1);
  return counts;
}
