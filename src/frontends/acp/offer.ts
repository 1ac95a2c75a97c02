import type { AgentInfo, Api, Offer } from "../../api/api.ts";
import { reasonOf } from "../../thread/failure.ts";
import { environment } from "../cli/sending.ts";

export type AgentOffer = Offer & Partial<Pick<AgentInfo, "agent" | "problem">>;

/** Never fails: a thread can be read without its agent. `null` is the agent that a new thread would get. */
export async function askAgent(api: Api, cwd: string, agent: string | null): Promise<AgentOffer> {
  try {
    const [info] = await api.agents({ cwd, env: environment(), agent });
    return info ?? { models: [], commands: [] };
  } catch (error) {
    return { models: [], commands: [], problem: reasonOf(error) };
  }
}
