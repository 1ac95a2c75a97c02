import type { Content } from "../../thread/events.ts";

export async function withFiles(text: string, _paths: string[] = []): Promise<Content> {
  return { text };
}
