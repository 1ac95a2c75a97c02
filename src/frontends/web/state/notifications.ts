// Desktop notifications. Every tab hears of every change, so the tabs use Web Locks to show each one only once.
import { navigate } from "wouter/use-browser-location";
import type { ThreadSummary } from "../../../api/api.ts";
import { delay, showToast } from "./host.ts";
import { persistentStore } from "./store.ts";

const OUTCOME_WORDS = { completed: "Done", failed: "Failed", interrupted: "Interrupted" };
/** Storage takes a moment to reach other tabs, so the tab that handles an event keeps its lock for this long. */
const CLAIM_MS = 10_000;
const REMEMBERED_EVENTS = 100;

export const wantsNotifications = persistentStore("notifications", false);
/** A tab that was frozen hears of an event long after its lock was released, and finds it here. */
const handledEvents = persistentStore<string[]>("notified", []);

const focusLockOf = (thread: string) => `tiller focus ${thread}`;

export async function toggleNotifications(): Promise<void> {
  if (wantsNotifications.get()) return wantsNotifications.set(false);
  const isAllowed = "Notification" in window && (await Notification.requestPermission()) === "granted";
  wantsNotifications.set(isAllowed);
  if (!isAllowed)
    showToast("This browser does not allow notifications here. The notify setting can push to a phone instead.", true);
}

/** While this tab has the focus, no tab notifies of the thread. That ends when the returned function is called. */
export function muteWhileFocused(thread: string): () => void {
  let release = () => {};
  const update = () => {
    release();
    if (!document.hasFocus() || !("locks" in navigator)) return;
    const released = Promise.withResolvers<void>();
    release = released.resolve;
    void navigator.locks.request(focusLockOf(thread), { mode: "shared" }, () => released.promise);
  };
  const listening = new AbortController();
  for (const type of ["focus", "blur"]) addEventListener(type, update, { signal: listening.signal });
  update();
  return () => {
    listening.abort();
    release();
  };
}

/** Notifies of a thread that has just ended or begun to wait, unless another tab does. */
export function notifyOnce(thread: ThreadSummary): void {
  // A page without TLS has no locks, and may not show notifications either.
  if (!wantsNotifications.get() || !("locks" in navigator)) return;
  const event = `${thread.id} ${thread.state} ${thread.updatedAt}`;
  void navigator.locks.request(`tiller notify ${event}`, { ifAvailable: true }, async (lock) => {
    if (lock === null || handledEvents.get().includes(event)) return;
    handledEvents.set([...handledEvents.get(), event].slice(-REMEMBERED_EVENTS));
    const { held = [] } = await navigator.locks.query();
    if (!held.some(({ name }) => name === focusLockOf(thread.id))) showNotification(thread);
    await delay(CLAIM_MS);
  });
}

function showNotification({ id, title, state, outcome = "completed" }: ThreadSummary): void {
  try {
    const body = state === "waiting" ? "Needs you" : OUTCOME_WORDS[outcome];
    new Notification(title || "Tiller", { body, tag: id, icon: "/icon.svg" }).onclick = () => {
      focus();
      navigate(`/threads/${id}`);
    };
  } catch {
    // Phones take notifications only from an installed app. The list and the tab's title still show the news.
  }
}
