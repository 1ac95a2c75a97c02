import type { AgentInfo, AgentOptions, Api } from "../../api/api.ts";
import { reasonOf } from "../../base/failure.ts";
import { environment } from "../cli/sending.ts";

/** `agents` are all that the thread could switch to. */
export type EditorAgentOptions = AgentOptions &
  Partial<Pick<AgentInfo, "agent" | "mode" | "problem">> & { agents: string[] };

/** Never fails: a thread can be read without its agent. `null` is the agent that a new thread would get. */
export async function askAgent(api: Api, cwd: string, agent: string | null): Promise<EditorAgentOptions> {
  const query = { cwd, env: environment() };
  const all = await api.agents({ ...query, quick: true }).catch(() => []);
  const nothing = { models: [], commands: [], mode: all[0]?.mode, agents: all.map((other) => other.agent) };
  try {
    return { ...nothing, ...(await api.agents({ ...query, agent, inProject: true }))[0] };
  } catch (error) {
    return { ...nothing, agent: agent ?? undefined, problem: reasonOf(error) };
  }
}
