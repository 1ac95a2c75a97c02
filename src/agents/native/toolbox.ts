import type { System } from "../../system/system.ts";
import type { Tools } from "../../tools/operations.ts";
import { builtInTools } from "../../tools/registry.ts";
import type { TurnContext } from "../driver.ts";

/** The tools of one session: Tiller's own, and those of MCP servers, whose processes outlive a turn. */
export class Toolbox {
  constructor(_system: System) {}

  get isLive(): boolean {
    return false;
  }

  async toolsFor(turn: TurnContext): Promise<Tools> {
    return new Map((await builtInTools(turn.toolPlace())).map((tool) => [tool.name, tool]));
  }

  async release(): Promise<void> {}
}
