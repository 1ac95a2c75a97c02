// Desktop notifications. Every tab hears of every change, so the tabs use Web Locks to show each one only once.
import { navigate } from "wouter/use-browser-location";
import type { ThreadSummary } from "../../../api/api.ts";
import { delay, showToast } from "./host.ts";
import { persistentStore } from "./store.ts";

const OUTCOME_WORDS = { completed: "Done", failed: "Failed", interrupted: "Interrupted" };
/** The tab that handles an event holds its lock this long, since `handledEvents` reaches other tabs with a delay. */
const CLAIM_MS = 10_000;
const REMEMBERED_EVENTS = 100;

export const wantsNotifications = persistentStore("notifications", false);
/** The events that a tab has handled. A lock is not enough, since a frozen tab can get an event after its release. */
const handledEvents = persistentStore<string[]>("notified", []);

const focusLockOf = (thread: string) => `tiller focus ${thread}`;

export async function toggleNotifications(): Promise<void> {
  if (wantsNotifications.get()) return wantsNotifications.set(false);
  const isAllowed = "Notification" in window && (await Notification.requestPermission()) === "granted";
  wantsNotifications.set(isAllowed);
  if (!isAllowed)
    showToast("This browser does not allow notifications here. The notify setting can push to a phone instead.", true);
}

/** Mutes the thread's notifications in all tabs while this tab has the focus. Returns a function that unmutes. */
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
    // Phones throw here unless the app is installed. The thread list and the tab's title still show the change.
  }
}
