// Brings a worktree's changes into the checkout that it came from.
import type { Replies } from "../thread/commands.ts";
import type { EventBody } from "../thread/events.ts";
import type { LiveThread } from "./live-thread.ts";
import type { Services } from "./services.ts";
import { originRoot, unapplied } from "./worktrees.ts";
import { planWriting, writtenBy } from "./writing.ts";

interface Decision {
  event?: EventBody;
  reply: Replies["apply"];
}

export async function apply(services: Services, thread: LiveThread): Promise<Decision> {
  const { span, skipped, worktree } = await unapplied(services, thread);
  const folder = originRoot(worktree, thread.state.cwd);
  const isNews = span.from !== span.to;
  const writing = await planWriting(services, thread, "apply", folder, isNews ? [span] : []);
  const gaps = skipped.map(({ path, why }) => `${path} is not brought along: ${why}.`);
  return {
    event: isNews ? { type: "worktree.applied", tree: span.to, writing } : undefined,
    reply: { ...writtenBy(writing, gaps), folder },
  };
}
