// The microphone and the loudspeaker.
import { messageOf } from "../../../base/failure.ts";
import type { FromWorklet, ToWorklet } from "./worklet.ts";

export interface Handset {
  tell(message: ToWorklet): void;
  /** It then sends silence, so that the host sees an utterance end. */
  mute(isMuted: boolean): void;
  close(): void;
}

const REFUSALS: Record<string, string> = {
  NotAllowedError: "The browser does not let this page use the microphone. Allow that in the site's settings.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone cannot be read. Another program may be using it.",
};

/** Call it from a click, or the browser lets it make no sound. */
export async function pickUp(onMessage: (message: FromWorklet) => void, onLost: () => void): Promise<Handset> {
  if (!isSecureContext) throw new Error("A browser gives the microphone only to a page on HTTPS or on localhost.");
  const context = new AudioContext();
  try {
    await context.audioWorklet.addModule(document.querySelector<HTMLMetaElement>("meta[name=worklet]")?.content ?? "");
    const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: true };
    const stream = await navigator.mediaDevices.getUserMedia({ audio });
    const node = new AudioWorkletNode(context, "handset", { outputChannelCount: [1] });
    const tracks = stream.getTracks();
    node.port.onmessage = ({ data }) => onMessage(data);
    context.createMediaStreamSource(stream).connect(node).connect(context.destination);
    for (const track of tracks) track.onended = onLost;
    void context.resume();
    return {
      tell: (message) => node.port.postMessage(message),
      mute(isMuted) {
        for (const track of tracks) track.enabled = !isMuted;
      },
      close() {
        for (const track of tracks) track.stop();
        void context.close();
      },
    };
  } catch (error) {
    void context.close();
    throw new Error((error instanceof Error && REFUSALS[error.name]) || messageOf(error));
  }
}
