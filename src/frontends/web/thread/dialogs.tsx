// These dialogs ask before a thread is changed. Where the host can preview the result, they show that first.

import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { TRASH_DAYS } from "../../../api/storage.ts";
import type { CommitOutcome, Written } from "../../../thread/commands.ts";
import type { Mode, Target } from "../../../thread/events.ts";
import type { RewindScope } from "../../../thread/folder-events.ts";
import { targetAfter } from "../../../thread/rules/switching.ts";
import { changeOf, resolveTarget } from "../../../thread/rules/target.ts";
import { projectOf, type ThreadState } from "../../../thread/state.ts";
import { describeRemains } from "../../storage-words.ts";
import { describeCommit, laterFilesWarning, plural } from "../../words.ts";
import { Checkbox, Loading, Problem, RadioGroup, TextField } from "../parts/controls.tsx";
import { restoreDraft } from "../parts/draft.ts";
import { Files, Warnings } from "../parts/files.tsx";
import { Form } from "../parts/form.tsx";
import { TargetFields, useDefaultMode } from "../parts/target.tsx";
import { api, command, newKey, showToast } from "../state/host.ts";
import type { OpenDialog } from "./actions.ts";

interface Props {
  state: ThreadState;
  /** A number that changes whenever the thread does something that makes a dialog's preview stale. */
  progress: number;
  onClose(): void;
}

const DIALOGS = { switch: Switch, apply: Apply, rename: Rename, relocate: Relocate, delete: Delete };
const REWIND_SCOPES: [RewindScope, string][] = [
  ["both", "Both"],
  ["files", "Files only"],
  ["conversation", "Conversation only"],
];

export function ThreadDialog({ dialog, ...props }: Props & { dialog: OpenDialog }) {
  if (dialog.kind === "rewind") return <Rewind {...props} turn={dialog.turn} />;
  if (dialog.kind === "fork") return <Fork {...props} turn={dialog.turn} />;
  const Chosen = DIALOGS[dialog.kind];
  return <Chosen {...props} />;
}

/** Holds the agent, model and mode that the person picks. Until they pick, it follows the thread's current values. */
function useTargetChange(state: ThreadState) {
  const [target, setTarget] = useState<Target>();
  const [mode, setMode] = useState<Mode>();
  // `change` has only the fields that differ. Sending even the same agent would cancel the return from a fallback.
  const change = { ...(target && changeOf(state.target, { ...target, mode: undefined })), mode };
  return { change, target: target ?? state.target, setTarget, setMode };
}

function Switch({ state, onClose }: Props) {
  const { change, target, setTarget, setMode } = useTargetChange(state);
  const [handoff, setHandoff] = useState(false);
  const request = { type: "switch", target: change, handoff } as const;
  const { thinking: currentThinking } = resolveTarget(state, { agent: target.agent });
  const plan = useQuery({
    queryKey: ["preview", state.id, request, state.target],
    queryFn: () => command(state.id, { ...request, dryRun: true }),
  });
  const defaultMode = useDefaultMode(projectOf(state));
  const mode = targetAfter(state, change).mode ?? defaultMode;
  // If the thread has no mode yet, the mode that is shown is sent, because the host's default may differ from it.
  const act = (signal: AbortSignal) =>
    command(state.id, state.target.mode ? request : { ...request, target: { ...change, mode } }, signal);
  return (
    <Form title="Switch agent, model or mode" verb="Switch" act={act} onClose={onClose}>
      <TargetFields
        cwd={state.cwd}
        target={target}
        mode={mode}
        currentThinking={currentThinking}
        onTarget={setTarget}
        onMode={setMode}
      />
      {(handoff || plan.error) && (
        <Checkbox isOn={handoff} onChange={setHandoff}>
          Start a new conversation, with the thread's history
        </Checkbox>
      )}
      {plan.error ? <Problem>{plan.error.message}</Problem> : <p className="faint">{plan.data?.why ?? "…"}</p>}
    </Form>
  );
}

/** Returns true once an up-to-date preview is on the screen. Until then, the action cannot be confirmed. */
function isShown({ isFetching, isSuccess }: UseQueryResult<Written>): boolean {
  return isSuccess && !isFetching;
}

function WritePreview({ plan }: { plan: UseQueryResult<Written & { commits?: CommitOutcome[] }> }) {
  if (plan.error) return <Problem>{plan.error.message}</Problem>;
  if (plan.isFetching || plan.data === undefined) return <Loading what="Working out what would change" />;
  const { count, gaps, commits = [] } = plan.data;
  return (
    <div>
      <Warnings texts={commits.map((commit) => describeCommit(commit, true))} />
      <Warnings texts={gaps} />
      <p className="faint">{count > 0 ? `${plural(count, "file")} would change:` : "No file would change."}</p>
      <Files list={plan.data} limit={plan.data.files.length} />
    </div>
  );
}

function Rewind({ state, progress, turn, onClose }: Props & { turn: number }) {
  const [scope, setScope] = useState<RewindScope>("both");
  const [keepCommits, setKeepCommits] = useState(false);
  const request = { type: "rewind", to: turn, scope, keepCommits } as const;
  const plan = useQuery({
    queryKey: ["preview", state.id, request, progress],
    queryFn: () => command(state.id, { ...request, dryRun: true }),
  });
  const rewind = async (signal: AbortSignal) => {
    const { text, untouched } = await command(state.id, { ...request, expectedSeq: plan.data?.seq }, signal);
    if (untouched.length > 0)
      showToast(`${plural(untouched.length, "file")} could not be written. Rewind again to try them again.`);
    if (scope !== "files") restoreDraft(state.id, { text });
  };
  const title = `Rewind to before turn ${turn}`;
  return (
    <Form title={title} verb="Rewind" isBlocked={!isShown(plan)} act={rewind} onClose={onClose}>
      <p>
        This takes back that turn and all after it. Your own edits stay, unless a warning below names them. You can undo
        it until the next turn.
      </p>
      <RadioGroup label="What to take back" value={scope} options={REWIND_SCOPES} onChange={setScope} />
      {(keepCommits || plan.data?.commits.some(({ outcome }) => outcome === "taken_back")) && (
        <Checkbox isOn={keepCommits} onChange={setKeepCommits}>
          Keep the commits on their branch
        </Checkbox>
      )}
      <WritePreview plan={plan} />
    </Form>
  );
}

function Fork({ state, progress, turn, onClose }: Props & { turn?: number }) {
  const { change, target, setTarget, setMode } = useTargetChange(state);
  const defaultMode = useDefaultMode(projectOf(state));
  const mode = change.mode ?? state.target.mode ?? defaultMode;
  const [hasWorktree, setHasWorktree] = useState(false);
  const turns = useQuery({ queryKey: ["turns", state.id, progress], queryFn: () => api.turns(state.id) });
  const warning = turn && turns.data && !hasWorktree && !state.worktree && laterFilesWarning(turns.data, turn);
  const fork = async (signal: AbortSignal) => {
    const worktree = hasWorktree ? {} : undefined;
    const { id } = await api.fork(state.id, { key: newKey(), at: turn, worktree, ...target, mode }, signal);
    navigate(`/threads/${id}`);
  };
  return (
    <Form title={turn ? `Fork from before turn ${turn}` : "Fork this thread"} verb="Fork" act={fork} onClose={onClose}>
      <TargetFields cwd={state.cwd} target={target} mode={mode} onTarget={setTarget} onMode={setMode} />
      {state.worktree ? (
        <p className="faint">The fork gets a worktree of its own, with the files as they were then.</p>
      ) : (
        <Checkbox isOn={hasWorktree} onChange={setHasWorktree}>
          In a git worktree of its own, with the files as they were then
        </Checkbox>
      )}
      {warning && <Warnings texts={[warning]} />}
    </Form>
  );
}

function Apply({ state, progress, onClose }: Props) {
  const plan = useQuery({
    queryKey: ["preview", state.id, "apply", progress],
    queryFn: () => command(state.id, { type: "apply", dryRun: true }),
  });
  const apply = async (signal: AbortSignal) => {
    const { count, folder } = await command(state.id, { type: "apply", expectedSeq: plan.data?.seq }, signal);
    showToast(`Changed ${plural(count, "file")} in ${folder}.`);
  };
  return (
    <Form title="Apply its changes" verb="Apply" isBlocked={!isShown(plan)} act={apply} onClose={onClose}>
      <p>
        The worktree's changes are merged into <code>{plan.data?.folder ?? state.worktree?.origin}</code>
        {plan.data?.branch && `, on the branch ${plan.data.branch}`}. Nothing is committed.
      </p>
      <WritePreview plan={plan} />
    </Form>
  );
}

function Rename({ state, onClose }: Props) {
  const [title, setTitle] = useState(state.title);
  const act = (signal: AbortSignal) => command(state.id, { type: "rename", title }, signal);
  return (
    <Form title="Rename this thread" verb="Rename" act={act} onClose={onClose}>
      <TextField label="Title" value={title} onChange={setTitle} />
    </Form>
  );
}

function Relocate({ state, onClose }: Props) {
  const [cwd, setCwd] = useState(projectOf(state));
  const act = (signal: AbortSignal) => command(state.id, { type: "relocate", cwd }, signal);
  return (
    <Form title="Follow a moved project" verb="Follow" act={act} onClose={onClose}>
      <p>The thread goes on in the new folder, with its changes and rewinds. No file is moved.</p>
      <TextField label="Folder" value={cwd} onChange={setCwd} />
    </Form>
  );
}

function Delete({ state, onClose }: Props) {
  const [force, setForce] = useState(false);
  // The dialog hides the thread, so the person knows it only up to this `seq`. The host refuses if it has moved on.
  const [expectedSeq, setExpectedSeq] = useState(state.seq);
  const remove = async (signal: AbortSignal) => {
    const removed = await api.remove(state.id, { force, expectedSeq }, signal).catch(async (error) => {
      // The host's error says what has happened in the thread. `expectedSeq` catches up, so a second Delete works.
      if (!signal.aborted) setExpectedSeq((await api.view(state.id)).seq);
      throw error;
    });
    navigate(removed.trashed ? "/trash" : "/");
    const remains = describeRemains(removed);
    if (remains.length > 0) showToast(remains.join("\n"));
  };
  return (
    <Form title="Delete this thread" verb="Delete" isDanger act={remove} onClose={onClose}>
      <p>
        Its log, its subagents and its snapshots are deleted for good
        {state.worktree ? ", and so is its worktree" : ". The files in its folder stay as they are"}.
        {state.worktree &&
          !force &&
          ` Files there that git cannot bring back stay in the trash for ${TRASH_DAYS} days.`}
      </p>
      {state.worktree && (
        <Checkbox isOn={force} onChange={setForce}>
          Also if the worktree has changes that were not applied, and skip the trash
        </Checkbox>
      )}
    </Form>
  );
}
