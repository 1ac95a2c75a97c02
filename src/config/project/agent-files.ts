// Lists where each outside agent looks for a project's settings.

import type { JsonObject } from "../../base/json.ts";

export interface ProjectFile {
  path: string;
  /** A hash of only the part of the file that needs trust. */
  hash: string;
  /** Says in sentences what trusting the file allows. It is empty if the file needs no trust. */
  allows: string[];
  text: string;
  /** If the path is a folder, this lists its files. */
  members?: string[];
  /** Holds the parsed content, if that is JSON. */
  settings?: JsonObject;
  /** The agent has no option that stops it from reading this file. */
  isUnavoidable?: boolean;
}

export interface AgentFiles {
  /** The agent's folder in a project. Each JSON, TOML and `.env` file directly in it counts as settings. */
  folder: string;
  /** Settings files that are next to `folder`, not inside it. */
  files: string[];
  /** Subfolders of `folder` that hold programs or rules. */
  programs: string[];
  /**
   * Subfolders of `folder` that hold prompts. A prompt needs trust only if it defines a hook, a server or a command.
   */
  prompts: string[];
  /** The agent sends these files to its model at the start. */
  instructions: string[];
  /** The agent also reads the instructions of each subfolder that it works in. */
  readsSubfolders?: boolean;
  /** In a linked git worktree, the agent also reads these files from the main checkout. */
  shared?: string[];
  /** Settings that need no trust. They start no program and redirect no request, and Tiller still checks each call. */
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
