// Makes threads of the conversations in outside agents' own files.

import { basename } from "node:path";
import type { Archive, ConversationSummary } from "../../agents/stored/archive.ts";
import type { ConversationQuery, Imported, Input, StoredConversation } from "../../api/api.ts";
import { Failure } from "../../base/failure.ts";
import { continuationKey, findAgents, specOf } from "../../config/agents.ts";
import type { Settings } from "../../config/schema.ts";
import { loadSettings } from "../../config/settings.ts";
import { NATIVE } from "../../thread/state.ts";
import type { Services } from "../services.ts";
import { withDefaults } from "../settings.ts";
import type { Threads } from "../threads.ts";
import { LogCopy } from "./log-copy.ts";

const READABLE = ["claude", "codex", "pi"];

type Found = ConversationSummary & { archive: Archive };

export async function listConversations(services: Services, query: ConversationQuery): Promise<StoredConversation[]> {
  const { files } = services.system;
  const realFolder = (folder: string) => files.realPath(folder).catch(() => folder);
  const settings = await loadSettings(files, services.home.settings);
  const found = await find(await archivesFor(services, settings, query));
  const wanted = query.cwd && (await realFolder(query.cwd));
  const threadOf = threadFinder(services);
  const listed: StoredConversation[] = [];
  for (const { archive, id, conversation, cwd: folder, title, updatedAt } of found) {
    const cwd = await realFolder(folder);
    const thread = threadOf(conversation) ?? null;
    if (!wanted || cwd === wanted) listed.push({ agent: archive.spec.agent, id, cwd, title, updatedAt, thread });
  }
  return listed;
}

export async function importConversation(services: Services, threads: Threads, input: Input<"import">) {
  const { env: given, agent, id } = input;
  const { system, home, driverFor } = services;
  const env = given ?? services.env;
  const settings = await loadSettings(system.files, home.settings);
  const [found] = await find(await archivesFor(services, settings, { env: given, agent }), id);
  if (found === undefined) throw new Failure("usage", `${agent} has no conversation "${id}" that can be read.`);
  const { archive, conversation } = found;
  const existing = (thread: string): Imported => {
    const { turn, last } = threads.find(thread);
    return { thread, isNew: false, turns: (turn ?? last)?.number ?? 0, skipped: 0 };
  };
  const earlier = threadFinder(services)(conversation);
  if (earlier !== undefined) return existing(earlier);

  const [{ rows, skipped }, { writeLog }] = await Promise.all([
    archive.read(found),
    import("../../agents/stored/log.ts"),
  ]);
  const { name: driver, capabilities } = driverFor(agent, settings);
  const model = rows.flatMap(({ items }) => items).findLast((moment) => moment.kind === "model")?.model;
  const origin = {
    cwd: await system.files.realPath(found.cwd).catch(() => found.cwd),
    target: withDefaults({ agent, model }, settings),
    session: { agent, driver, key: archive.key, capabilities, conversation, resumed: false },
    home: env.HOME,
  };
  const thread = system.newId();
  await using copy = new LogCopy(services, threads, thread);
  for (const _ of writeLog(copy.draft, origin, rows)) await copy.store();
  // If two imports run at once, the key lets one commit, and gives the other the same reply.
  const made = await copy.publish(
    (draft) => ({ thread, isNew: true, turns: draft.state.last?.number ?? 0, skipped }),
    `import ${driver} ${id}`,
  );
  return made.thread === thread ? made : existing(made.thread);
}

/** Returns each store of conversations once, under the agent that most likely wrote to it. */
async function archivesFor(services: Services, settings: Settings, query: ConversationQuery): Promise<Archive[]> {
  const { system, secrets } = services;
  const { env = services.env, agent } = query;
  if (agent === NATIVE) throw new Failure("usage", "The native agent's conversations are threads already.");
  const { Archive } = await import("../../agents/stored/archive.ts");
  secrets.learnWithAgents(env, settings);
  const usable = await findAgents(system.files, settings, env);
  const known = [...READABLE.filter((name) => usable.includes(name)), ...usable, ...READABLE];
  const isReadable = (name: string) =>
    settings.agents[name]?.enabled !== false && READABLE.includes(settings.agents[name]?.driver ?? name);
  const names = agent ? [agent] : known.filter(isReadable);
  const archives = new Map<string, Archive>();
  for (const name of new Set(names)) {
    const spec = specOf(name, settings);
    const key = continuationKey(spec, env);
    const store = `${spec.driver} ${await system.files.realPath(key).catch(() => key)}`;
    if (!archives.has(store)) archives.set(store, new Archive(spec, key, system.files, secrets));
  }
  return [...archives.values()];
}

/** Lists the stored conversations, latest first. Of several files with one id, only the latest counts. */
async function find(archives: Archive[], id?: string): Promise<Found[]> {
  const each = archives.map(async (archive) => (await archive.summaries(id)).map((glance) => ({ ...glance, archive })));
  const all = (await Promise.all(each)).flat().sort((a, b) => b.updatedAt - a.updatedAt);
  const byId = Map.groupBy(all, (found) => `${found.archive.spec.driver} ${found.id}`);
  return [...byId.values()].flatMap((copies) => copies.slice(0, 1));
}

/** Finds a conversation's thread by file name alone, since pi's id is a path, which a link or a move changes. */
function threadFinder({ store }: Services): (conversation: string) => string | undefined {
  const threads = new Map([...store.conversations()].map(([conversation, thread]) => [basename(conversation), thread]));
  return (conversation) => threads.get(basename(conversation));
}
