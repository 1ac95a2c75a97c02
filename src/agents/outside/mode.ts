// Judges an outside agent's call by the rules that Tiller's own tools are held to.
import type { ToolCall } from "../../thread/events.ts";
import { type Judgement, judge } from "../../tools/permissions.ts";
import type { Access } from "../../tools/tool.ts";
import type { TurnContext } from "../driver.ts";

type Subject = Pick<ToolCall, "kind" | "title"> & { paths: string[]; isHarmless?: boolean };

export async function judgeCall(turn: TurnContext, call: Subject): Promise<Judgement> {
  if (call.isHarmless) return { verdict: "allow" };
  const { cwd } = turn.state();
  const scope = { mode: turn.mode(), cwd, home: turn.home, outputFolder: turn.outputFolder };
  const accesses = await accessesOf(turn, call).catch((): Access[] => [{ type: "other" }]);
  return (
    accesses.map((access) => judge(access, scope)).find(({ verdict }) => verdict !== "allow") ?? { verdict: "allow" }
  );
}

async function accessesOf({ system }: TurnContext, { kind, title, paths }: Subject): Promise<Access[]> {
  if (kind === "execute") return [{ type: "command", command: title }];
  const isJudgedByPaths = paths.length > 0 && (kind === "read" || kind === "search" || kind === "edit");
  if (!isJudgedByPaths) return [{ type: "other" }];
  return Promise.all(
    paths.map(async (named): Promise<Access> => {
      const path = await system.files.realPath(named);
      return kind === "edit" ? { type: "edit", path, named } : { type: "read", path };
    }),
  );
}
