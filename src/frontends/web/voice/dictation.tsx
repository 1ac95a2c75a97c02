// Dictation turns speech into text in the composer. Nothing is sent until the person sends it.
import { Check, LoaderCircle, Mic } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { ToPage } from "../../../api/voice.ts";
import { IconButton } from "../parts/controls.tsx";
import { showToast } from "../state/host.ts";
import { useStore } from "../state/store.ts";
import { call } from "./call.ts";
import { Level } from "./panel.tsx";
import { VoiceSocket } from "./voice-socket.ts";

/** The page waits this long for the transcript, which a vendor sends some time after the sound has ended. */
const TRANSCRIPT_LIMIT_MS = 6000;

export function Dictation({ onWords }: { onWords(words: string): void }) {
  const [phase, setPhase] = useState<"off" | "busy" | "recording">("off");
  const active = useRef<VoiceSocket>(undefined);
  const isCalling = (useStore(call)?.state ?? "ended") !== "ended";
  useEffect(() => () => active.current?.close(), []);

  const start = () => {
    let hasBegun = false;
    let timer: number | undefined;
    const end = (problem?: string) => {
      clearTimeout(timer);
      socket.close();
      if (active.current !== socket) return;
      setPhase("off");
      if (problem) showToast(problem, true);
    };
    const onFrame = (frame: ToPage) => {
      if (frame.type === "problem") end(frame.message);
      else if (frame.type === "ready") socket.talk(true);
      else if (frame.type === "transcript" && frame.isFinal) {
        if (frame.text) onWords(frame.text);
        end(frame.text ? undefined : "No words were heard.");
      } else if (frame.type !== "state") return;
      else if (frame.state === "hearing") {
        hasBegun = true;
        setPhase("recording");
      } else if (hasBegun && frame.state === "connecting") end("The connection broke, so the words were lost.");
      else if (hasBegun) timer = setTimeout(() => end("No words were heard."), TRANSCRIPT_LIMIT_MS);
    };
    const socket = new VoiceSocket({ mode: "dictation", turns: "manual" }, onFrame);
    active.current = socket;
    setPhase("busy");
  };
  const finish = () => {
    active.current?.talk(false);
    setPhase("busy");
  };
  const cancel = () => {
    active.current?.close();
    active.current = undefined;
    setPhase("off");
  };

  const button = {
    off: { icon: Mic, label: "Dictate", onClick: start, disabled: isCalling },
    busy: { icon: LoaderCircle, label: "Cancel the dictation", onClick: cancel, className: "busy" },
    recording: { icon: Check, label: "Finish the dictation", onClick: finish },
  }[phase];
  return (
    <>
      <IconButton {...button} />
      {phase === "recording" && <Level />}
    </>
  );
}
