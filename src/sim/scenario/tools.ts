import { TOOLS as ALL } from "../../tools/registry.ts";

/** Those that scenarios have arguments for. */
export const TOOLS = new Map(
  [...ALL].filter(([name]) => ["read", "write", "edit", "shell", "glob", "grep"].includes(name)),
);
