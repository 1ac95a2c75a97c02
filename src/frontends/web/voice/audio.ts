// Opens the microphone and the loudspeaker, and connects both to the audio worklet.
import { messageOf } from "../../../base/failure.ts";
import type { FromWorklet, ToWorklet } from "./worklet.ts";

export interface AudioDevices {
  post(message: ToWorklet): void;
  /** A muted microphone sends silence, so that the host sees the utterance end. */
  mute(isMuted: boolean): void;
  close(): void;
}

const MICROPHONE_ERRORS: Record<string, string> = {
  NotAllowedError: "The browser does not let this page use the microphone. Allow that in the site's settings.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone cannot be read. Another program may be using it.",
};

/** Opens the microphone and loudspeaker. Call it while handling a click, or the browser will not play sound. */
export async function openAudio(onMessage: (message: FromWorklet) => void, onLost: () => void): Promise<AudioDevices> {
  if (!isSecureContext) throw new Error("A browser gives the microphone only to a page on HTTPS or on localhost.");
  const context = new AudioContext();
  try {
    await context.audioWorklet.addModule(document.querySelector<HTMLMetaElement>("meta[name=worklet]")?.content ?? "");
    const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: true };
    const stream = await navigator.mediaDevices.getUserMedia({ audio });
    const node = new AudioWorkletNode(context, "resampler", { outputChannelCount: [1] });
    const tracks = stream.getTracks();
    node.port.onmessage = ({ data }) => onMessage(data);
    context.createMediaStreamSource(stream).connect(node).connect(context.destination);
    for (const track of tracks) track.onended = onLost;
    void context.resume();
    return {
      post: (message) => node.port.postMessage(message),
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
    throw new Error((error instanceof Error && MICROPHONE_ERRORS[error.name]) || messageOf(error));
  }
}
