// Where each outside agent looks for a project's settings.

import type { JsonObject } from "../../base/json.ts";

export interface ProjectFile {
  path: string;
  /** Of the part that needs trust. */
  hash: string;
  /** None if it needs no trust. */
  allows: string[];
  text: string;
  /** For a folder, its files. */
  members?: string[];
  /** Its content, if that is JSON. */
  settings?: JsonObject;
  /** The agent has no switch that keeps it from being read. */
  isUnavoidable?: boolean;
}

export interface AgentFiles {
  /** The agent's own folder in a project. Each JSON, TOML and `.env` file at its top counts as settings. */
  folder: string;
  /** Settings beside that folder. */
  files: string[];
  /** Folders in it that hold programs or rules. */
  programs: string[];
  /** Folders in it that hold prompts, which count only if they bring a hook, a server or a command along. */
  prompts: string[];
  /** The files that it sends to its model at the start. */
  instructions: string[];
  /** It also reads those of each subfolder that it works in. */
  readsSubfolders?: boolean;
  /** In a linked git worktree, it also reads these from the main checkout. */
  shared?: string[];
  /** The keys of its settings that start nothing, redirect nothing, and widen nothing while Tiller judges each call. */
  harmlessKeys: string[];
}

const RULES = ["permissions.allow", "permissions.ask", "permissions.deny"];

export const AGENT_FILES = new Map<string, AgentFiles>(
  Object.entries({
    claude: {
      folder: ".claude",
      files: [".mcp.json"],
      programs: ["hooks"],
      prompts: ["agents", "commands", "skills", "rules"],
      instructions: ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md"],
      readsSubfolders: true,
      shared: [".claude/settings.local.json"],
      harmlessKeys: [
        ...[...RULES, "permissions.defaultMode", "attribution", "includeCoAuthoredBy", "outputStyle", "language"],
        ...["model", "effortLevel", "alwaysThinkingEnabled", "respectGitignore", "spinnerTipsEnabled"],
      ],
    },
    codex: {
      folder: ".codex",
      files: [],
      programs: ["hooks", "rules", "agents"],
      prompts: [],
      instructions: ["AGENTS.md", "AGENTS.override.md"],
      shared: [".codex/config.toml", ".codex/hooks.json"],
      harmlessKeys: [],
    },
    pi: {
      folder: ".pi",
      files: [],
      programs: ["extensions"],
      prompts: [],
      instructions: ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", ".pi/SYSTEM.md", ".pi/APPEND_SYSTEM.md"],
      harmlessKeys: [],
    },
    opencode: {
      folder: ".opencode",
      files: ["opencode.json", "opencode.jsonc"],
      programs: ["plugin", "plugins", "tool", "tools"],
      prompts: ["command", "commands", "skill", "skills"],
      instructions: ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"],
      readsSubfolders: true,
      // opencode writes a package.json and its lock file into its folder by itself.
      harmlessKeys: ["permission", "name", "lockfileVersion", "requires", "packages"],
    },
    qwen: {
      folder: ".qwen",
      files: [".env", ".mcp.json"],
      programs: ["hooks", "extensions"],
      prompts: ["agents", "commands", "skills"],
      instructions: ["QWEN.md", "AGENTS.md", ".qwen/QWEN.md", ".qwen/QWEN.local.md"],
      harmlessKeys: [...RULES, "$version"],
    },
    gemini: {
      folder: ".gemini",
      files: [".env"],
      programs: ["hooks", "extensions", "policies"],
      prompts: ["agents", "commands"],
      instructions: ["GEMINI.md", ".gemini/GEMINI.md"],
      readsSubfolders: true,
      harmlessKeys: [],
    },
  }),
);
