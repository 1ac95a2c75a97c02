import type { SearchHit, SearchQuery } from "../api/api.ts";
import type { Services } from "./services.ts";
import type { Threads } from "./threads.ts";

export async function searchThreads(_services: Services, _threads: Threads, _query: SearchQuery): Promise<SearchHit[]> {
  return [];
}
