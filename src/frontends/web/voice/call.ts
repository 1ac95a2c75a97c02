// A page has at most one voice call. The call goes on while the person moves between threads.
import type { JobCard, ToPage } from "../../../api/voice.ts";
import type { Mode } from "../../../thread/events.ts";
import { persistentStore, ValueStore } from "../state/store.ts";
import { VoiceSocket } from "./voice-socket.ts";

export interface VoiceCallState {
  socket: VoiceSocket;
  state: Extract<ToPage, { type: "state" }>["state"] | "ended";
  said: { id: string; who: "person" | "tiller"; text: string }[];
  jobs: JobCard[];
  problem?: string;
  isMuted: boolean;
}

const KEPT = { said: 50, jobs: 6 };

export const call = new ValueStore<VoiceCallState | undefined>(undefined);
export const isPushToTalk = persistentStore("push to talk", false);

const turns = () => (isPushToTalk.get() ? "manual" : undefined);

export function startCall(cwd: string, thread?: string, threadMode?: Mode): void {
  hangUp();
  // A transcript's id is unique only within one connection, so the page adds the connection's number.
  let connections = 0;
  const socket = new VoiceSocket({ cwd, thread, threadMode, turns: turns() }, (frame) => {
    if (frame.type === "ready") connections++;
    const current = call.get();
    if (current?.socket === socket) call.set({ ...current, ...applyFrame(frame, current, connections) });
  });
  call.set({ socket, state: "connecting", said: [], jobs: [], isMuted: false });
}

export function hangUp(): void {
  call.get()?.socket.close();
  call.set(undefined);
}

export function setMuted(isMuted: boolean): void {
  const current = call.get();
  current?.socket.mute(isMuted);
  call.set(current && { ...current, isMuted });
}

export function togglePushToTalk(): void {
  isPushToTalk.set(!isPushToTalk.get());
  setMuted(false);
  call.get()?.socket.reconnect({ turns: turns() });
}

function applyFrame(frame: ToPage, current: VoiceCallState, connection: number): Partial<VoiceCallState> {
  const { said, jobs, problem } = current;
  switch (frame.type) {
    case "state":
      return { state: frame.state, problem: frame.state === "hearing" ? undefined : problem };
    case "problem":
      return frame.isFatal ? { problem: frame.message, state: "ended" } : { problem: frame.message };
    case "transcript": {
      const entries = upsert(said, { ...frame, id: `${connection} ${frame.id}` }, ({ id }) => id);
      return { said: entries.filter(({ text }) => text).slice(-KEPT.said) };
    }
    case "job":
      return { jobs: upsert(jobs, frame, ({ job }) => job).slice(-KEPT.jobs) };
    default:
      return {};
  }
}

function upsert<T>(list: T[], entry: T, keyOf: (entry: T) => string): T[] {
  const index = list.findIndex((other) => keyOf(other) === keyOf(entry));
  return index < 0 ? [...list, entry] : list.with(index, entry);
}
