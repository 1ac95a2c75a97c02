import { Hand, Mic, MicOff, Phone, PhoneOff, X } from "lucide-react";
import { type KeyboardEvent, useEffect, useRef } from "react";
import { Link } from "wouter";
import type { JobCard } from "../../../api/voice.ts";
import type { Mode } from "../../../thread/events.ts";
import { Button, IconButton, Problem, Scroller, Spinner, ToolbarButton } from "../parts/controls.tsx";
import { showToast } from "../state/host.ts";
import { useStore } from "../state/store.ts";
import { call, hangUp, isPushToTalk, setMuted, startCall, togglePushToTalk, type VoiceCallState } from "./call.ts";
import { level } from "./voice-socket.ts";

const STATE_WORDS = {
  connecting: "Connecting",
  listening: "Listening",
  hearing: "Hearing you",
  thinking: "Thinking",
  speaking: "Speaking",
  ended: "The call has ended",
};
const JOB_TAGS: Record<JobCard["state"], [words: string, look: string]> = {
  queued: ["queued", ""],
  running: ["working", ""],
  waiting: ["needs you", "waiting"],
  completed: ["done", ""],
  failed: ["failed", "error"],
  interrupted: ["interrupted", "unknown"],
};

/** If `thread` is given, the call's tasks go to it unless the person names another. */
export function CallButton({ cwd, thread, mode }: { cwd?: string; thread?: string; mode?: Mode }) {
  const isCalling = (useStore(call)?.state ?? "ended") !== "ended";
  const start = () => (cwd ? startCall(cwd, thread, mode) : showToast("Choose the folder to work in first.", true));
  const title = "Hand off work by voice";
  return <ToolbarButton look="quiet" icon={Phone} label="Call" title={title} disabled={isCalling} onClick={start} />;
}

export function CallPanel() {
  const current = useStore(call);
  const isManual = useStore(isPushToTalk);
  if (current === undefined) return null;
  const { state, said, jobs, problem, isMuted } = current;
  const quiet = isMuted ? "Muted" : isManual ? "Ready" : undefined;
  return (
    <section className="voice" aria-label="The call">
      <header className="row">
        {state === "connecting" ? <Spinner /> : state !== "ended" && <Level />}
        <b role="status">{(state === "listening" && quiet) || STATE_WORDS[state]}</b>
        <span className="spacer" />
        {state === "ended" ? <IconButton icon={X} label="Close" onClick={hangUp} /> : <Controls {...current} />}
      </header>
      <Problem>{problem}</Problem>
      {said.length > 0 && <CallTranscript said={said} />}
      {said.length === 0 && state !== "ended" && (
        <p className="hint">Say what should be done. The work goes on after you hang up.</p>
      )}
      {jobs.length > 0 && (
        <ul className="jobs" aria-label="Jobs">
          {jobs.map(({ job, thread, task, state: jobState }) => (
            <li key={job}>
              <Link className="row card" href={`/threads/${thread}`}>
                <b>{job.replace("job_", "Job ")}</b>
                <span className="name">{task}</span>
                <span className={`tag ${JOB_TAGS[jobState][1]}`}>{JOB_TAGS[jobState][0]}</span>
              </Link>
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}

function Controls({ socket, state, isMuted }: VoiceCallState) {
  const isManual = useStore(isPushToTalk);
  const onKey = (event: KeyboardEvent) => [" ", "Enter"].includes(event.key) && socket.talk(event.type === "keydown");
  return (
    <>
      {isManual ? (
        <Button
          look="primary"
          icon={Mic}
          disabled={state === "connecting"}
          onPointerDown={({ currentTarget, pointerId }) => {
            currentTarget.setPointerCapture(pointerId);
            socket.talk(true);
          }}
          onLostPointerCapture={() => socket.talk(false)}
          onBlur={() => socket.talk(false)}
          onKeyDown={onKey}
          onKeyUp={onKey}
          onContextMenu={(event) => event.preventDefault()}
        >
          Hold to talk
        </Button>
      ) : (
        <IconButton
          icon={isMuted ? MicOff : Mic}
          label="Mute"
          aria-pressed={isMuted}
          disabled={state === "connecting" && !isMuted}
          onClick={() => setMuted(!isMuted)}
        />
      )}
      <IconButton icon={Hand} label="Push to talk" aria-pressed={isManual} onClick={togglePushToTalk} />
      <ToolbarButton look="danger" icon={PhoneOff} label="Hang up" onClick={hangUp} />
    </>
  );
}

export function Level() {
  return <meter className="level" aria-label="The microphone's level" value={useStore(level)} />;
}

function CallTranscript({ said }: Pick<VoiceCallState, "said">) {
  const list = useRef<HTMLDListElement>(null);
  useEffect(() => {
    if (said.length > 0) list.current?.parentElement?.scrollTo({ top: list.current.scrollHeight });
  }, [said]);
  return (
    <Scroller label="What has been said" className="said">
      <dl ref={list}>
        {said.map(({ id, who, text }) => (
          <div key={id}>
            <dt className="faint">{who === "person" ? "You" : "Tiller"}</dt>
            <dd>{text}</dd>
          </div>
        ))}
      </dl>
    </Scroller>
  );
}
