import type { ThreadSummary } from "../../../api/api.ts";
import { say } from "./host.ts";
import { go, route, threadIn } from "./route.ts";
import { persistentStore } from "./store.ts";

const OUTCOME_WORDS = { completed: "Done", failed: "Failed", interrupted: "Interrupted" };

export const wantsNotifications = persistentStore("notifications", false);

export async function toggleNotifications(): Promise<void> {
  if (wantsNotifications.get()) return wantsNotifications.set(false);
  const isAllowed = "Notification" in window && (await Notification.requestPermission()) === "granted";
  wantsNotifications.set(isAllowed);
  if (!isAllowed)
    say("This browser does not allow notifications here. The notify setting can push to a phone instead.", true);
}

/** For a thread that has just ended or begun to wait. */
export function announce({ id, title, state, outcome = "completed" }: ThreadSummary): void {
  const isWatched = document.hasFocus() && threadIn(route.get()) === id;
  if (isWatched || !wantsNotifications.get()) return;
  try {
    const body = state === "waiting" ? "Needs you" : OUTCOME_WORDS[outcome];
    new Notification(title || "Tiller", { body, tag: id, icon: "/icon.svg" }).onclick = () => {
      focus();
      go(`/threads/${id}`);
    };
  } catch {
    // Phones take notifications only from an installed app. The list and the tab's title still show it.
  }
}
