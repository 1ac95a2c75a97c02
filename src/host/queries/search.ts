import type { SearchHit, SearchQuery } from "../../api/api.ts";
import { Failure } from "../../base/failure.ts";
import type { Lookup } from "../../store/search/index.ts";
import { termsOf } from "../../store/search/text.ts";
import { sleep } from "../../system/clock.ts";
import type { Services } from "../services.ts";
import type { Threads } from "../threads.ts";

const DEFAULT_HITS = 20;
/** A search yields to the host's other work this often. */
const SLICE_MS = 10;

export async function searchThreads(services: Services, threads: Threads, query: SearchQuery): Promise<SearchHit[]> {
  const terms = termsOf(query.text);
  if (terms.length === 0) throw new Failure("usage", "Give some text to search for.");
  const thread = query.thread === undefined ? undefined : threads.find(query.thread).id;
  const { cwd } = query;
  // The folder need not exist any more.
  const folder = cwd && (await services.system.files.realPath(cwd).catch(() => cwd));
  const search = () => collect(services, { terms, thread, folder }, query);
  return await search().catch((error) => {
    services.store.index.recoverFrom(error);
    return search();
  });
}

async function collect({ store: { index }, system: { clock } }: Services, lookup: Lookup, query: SearchQuery) {
  const { limit = DEFAULT_HITS, offset = 0 } = query;
  // Only the present backlog is indexed first, or a busy host could keep the search waiting for ever.
  for (let left = index.backlog; left > 0 && index.backlog > 0; await sleep(clock, 0)) left -= index.advance();

  const hits: SearchHit[] = [];
  let passed = 0;
  let pausedAt = clock.now();
  for (const hit of index.find(lookup)) {
    if (hit && passed++ >= offset && hits.push(hit) >= limit) break;
    if (clock.now() - pausedAt < SLICE_MS) continue;
    await sleep(clock, 0);
    pausedAt = clock.now();
  }
  return hits;
}
