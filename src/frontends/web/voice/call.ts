// The page's one call. It goes on while the person moves between threads.
import type { JobCard, ToPage } from "../../../api/voice.ts";
import type { Mode } from "../../../thread/events.ts";
import { persistentStore, ValueStore } from "../state/store.ts";
import { VoiceSocket } from "./voice-socket.ts";

export interface VoiceCallState {
  line: VoiceSocket;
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
  // A transcript's id is its own only within one socket.
  let connections = 0;
  const line = new VoiceSocket({ cwd, thread, threadMode, turns: turns() }, (frame) => {
    if (frame.type === "ready") connections++;
    const now = call.get();
    if (now?.line === line) call.set({ ...now, ...changeBy(frame, now, connections) });
  });
  call.set({ line, state: "connecting", said: [], jobs: [], isMuted: false });
}

export function hangUp(): void {
  call.get()?.line.close();
  call.set(undefined);
}

export function setMuted(isMuted: boolean): void {
  const now = call.get();
  now?.line.mute(isMuted);
  call.set(now && { ...now, isMuted });
}

export function togglePushToTalk(): void {
  isPushToTalk.set(!isPushToTalk.get());
  setMuted(false);
  call.get()?.line.redial({ turns: turns() });
}

function changeBy(frame: ToPage, { said, jobs, problem }: VoiceCallState, connection: number): Partial<VoiceCallState> {
  switch (frame.type) {
    case "state":
      return { state: frame.state, problem: frame.state === "hearing" ? undefined : problem };
    case "problem":
      return frame.isFatal ? { problem: frame.message, state: "ended" } : { problem: frame.message };
    case "transcript": {
      const entry = { ...frame, id: `${connection} ${frame.id}` };
      return {
        said: placed(said, entry, ({ id }) => id)
          .filter(({ text }) => text)
          .slice(-KEPT.said),
      };
    }
    case "job":
      return { jobs: placed(jobs, frame, ({ job }) => job).slice(-KEPT.jobs) };
    default:
      return {};
  }
}

function placed<T>(list: T[], entry: T, keyOf: (entry: T) => string): T[] {
  const place = list.findIndex((other) => keyOf(other) === keyOf(entry));
  return place < 0 ? [...list, entry] : list.with(place, entry);
}
