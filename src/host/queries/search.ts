import type { SearchHit, SearchQuery } from "../../api/api.ts";
import { Failure } from "../../base/failure.ts";
import type { Lookup } from "../../store/search/index.ts";
import { termsOf } from "../../store/search/text.ts";
import { Pacer } from "../../system/pacer.ts";
import type { Services } from "../services.ts";
import type { Threads } from "../threads.ts";

const DEFAULT_HITS = 20;

export async function searchThreads(services: Services, threads: Threads, query: SearchQuery): Promise<SearchHit[]> {
  const terms = termsOf(query.text);
  if (terms.length === 0) throw new Failure("usage", "Give some text to search for.");
  const thread = query.thread === undefined ? undefined : (await threads.open(query.thread)).id;
  const { cwd } = query;
  // The folder need not exist any more.
  const folder = cwd && (await services.system.files.realPath(cwd).catch(() => cwd));
  const search = () =>
    collect(services, new Pacer(services.system.clock, threads.closing), { terms, thread, folder }, query);
  return await search().catch((error) => {
    services.store.index.recoverFrom(error);
    return search();
  });
}

async function collect({ store: { index } }: Services, pacer: Pacer, lookup: Lookup, query: SearchQuery) {
  const { limit = DEFAULT_HITS, offset = 0 } = query;
  // Only the present backlog is indexed first, or a busy host could keep the search waiting for ever.
  for (let left = index.backlog; left > 0 && index.backlog > 0; await pacer.pace()) left -= index.advance();

  const hits: SearchHit[] = [];
  let passed = 0;
  for (const hit of index.find(lookup)) {
    if (hit && passed++ >= offset && hits.push(hit) >= limit) break;
    await pacer.pace();
  }
  return hits;
}
