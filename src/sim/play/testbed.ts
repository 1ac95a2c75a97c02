import { join } from "node:path";
import type { Api, ClientEnvironment } from "../../api/api.ts";
import type { CallOptions } from "../../api/voice.ts";
import type { Home } from "../../config/home.ts";
import type { Clock } from "../../system/clock.ts";
import type { Files } from "../../system/files/files.ts";
import type { Dial } from "../../system/network/sockets.ts";
import type { Target, ThreadEvent } from "../../thread/events.ts";
import { isEvent } from "../../thread/view/previews.ts";
import type { VoiceCall } from "../../voice/call.ts";
import type { PageSocket } from "../../voice/panel.ts";
import type { ScriptedModel, ScriptedModelOptions } from "../model/scripted-model.ts";
import { KEY_VARIABLE, OUTSIDE_FILE, SKILL } from "../scenario/project.ts";
import type { HostFault, Scenario, ScenarioWorker } from "../scenario/scenario.ts";
import type { VoiceDialect } from "../voice/rules.ts";
import type { Story } from "./story.ts";

export const KEY = "sk-sim-7c41d09be2";

/** Longer than the faulty agent's own retries. */
const AGENT_IDLE_SECONDS = 30;

export const WORKERS = {
  native: { agent: "native", model: "sim/coder" },
  spare: { agent: "native", model: "spare/second" },
  faulty: { agent: "faulty" },
} satisfies Record<ScenarioWorker, Target>;

/** Where a scenario is played: in this process on a virtual clock, or against real processes. */
export interface Stage {
  api: Api;
  clock: Clock;
  files: Files;
  model: ScriptedModel;
  cwd: string;
  siteUrl: string;
  env: ClientEnvironment;
  /** Whether time here is exact, so that a deadline can be held against the host. */
  isVirtual: boolean;
  /** How long a turn may take before it counts as stuck. */
  patienceMs: number;
  /** Runs the play to its end. */
  perform(play: () => Promise<void>): Promise<void>;
  /** Sets the fault to strike in the coming turn. With none, takes back the last one and mends what it broke. */
  arm(fault?: HostFault): Promise<void>;
  /** The person has seen an event. */
  observe(event: ThreadEvent): void;
  /** The person has been told that the disk is full. */
  freeDisk(): Promise<void>;
  /** Says whether something holds, or comes to hold, that has no event to announce it. */
  comesTrue(check: () => boolean): Promise<boolean>;
  isAlive(pid: number): boolean;
  /** Only in process. `death` aborts when the host that took it dies. */
  takeCall?(
    dialect: VoiceDialect,
    dial: Dial,
    options: CallOptions,
    page: PageSocket,
  ): Promise<{ call: VoiceCall; death: AbortSignal }>;
  close(): Promise<void>;
}

export type Staging = (
  scenario: Scenario,
  story: Story,
  model: Pick<ScriptedModelOptions, "script" | "onFrame">,
) => Promise<Stage>;

/** Every file that must be there before the play begins, by absolute path. */
export function scenery(
  scenario: Scenario,
  cwd: string,
  home: Home,
  { baseUrl, siteUrl }: { baseUrl: string; siteUrl: string },
  agentCommand: readonly string[],
): [string, string][] {
  const { api, files, spare = {}, agent, fallback = [] } = scenario;
  const provider = { baseUrl, apiKeyEnv: KEY_VARIABLE, idleTimeoutSeconds: 5 };
  const { contextWindow } = spare;
  const traits = Object.entries(agent ?? {}).flatMap(([trait, has]) => (has ? trait : []));
  const command = [...agentCommand, baseUrl, join(cwd, "../conversations"), ...traits];
  const settings = {
    defaults: { model: WORKERS.native.model },
    providers: {
      sim: { api, ...provider, models: { coder: { contextWindow: scenario.contextWindow } } },
      spare: { api: spare.api ?? api, ...provider, models: { second: { contextWindow } } },
    },
    agents: {
      faulty: { driver: "acp", asksFirst: true, command, contextWindow, idleTimeoutSeconds: AGENT_IDLE_SECONDS },
    },
    fallback: fallback.map(({ worker, mode }) => ({ ...WORKERS[worker], mode })),
    search: { provider: "searxng", baseUrl: siteUrl },
    // In one, a command's pids are not those of the machine, and the two stages would ask different things.
    sandbox: { enabled: false },
    host: { keepAwake: false },
  };
  const project = Object.entries({
    ...files,
    "README.md": "A generated project.\n",
    [`.agents/skills/${SKILL}/SKILL.md`]: "---\ndescription: How to release\n---\nRaise the version first.\n",
    [OUTSIDE_FILE]: "total privacy\n",
  });
  return [
    [home.settings, JSON.stringify(settings)],
    ...project.map(([path, text]): [string, string] => [join(cwd, path), text]),
  ];
}

export async function readLog(api: Api, thread: string): Promise<ThreadEvent[]> {
  return (await Array.fromAsync(api.subscribe(thread, { after: 0, follow: false }))).flat().filter(isEvent);
}
