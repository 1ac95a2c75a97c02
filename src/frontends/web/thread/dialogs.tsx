// What is asked before a thread is changed. Where the host can say what would happen, that is shown first.

import { type ReactNode, useState } from "react";
import type { Written } from "../../../thread/commands.ts";
import type { Target } from "../../../thread/events.ts";
import type { RewindScope } from "../../../thread/folder-events.ts";
import type { LiveView } from "../../../thread/live-view.ts";
import type { ThreadState } from "../../../thread/state.ts";
import { changeOf, resolveTarget } from "../../../thread/target.ts";
import { plural } from "../../words.ts";
import { Button, Choices, Dialog, Field, Loading, Problem, Spinner, Tick } from "../parts/controls.tsx";
import { restoreDraft } from "../parts/draft.ts";
import { Files, Gaps } from "../parts/files.tsx";
import { TargetFields } from "../parts/target.tsx";
import { api, command, newKey, say } from "../state/host.ts";
import { go } from "../state/place.ts";
import { type Query, useAction, useQuery } from "../state/query.ts";
import type { Sheet } from "./actions.ts";

const SHOWN_FILES = 10;

interface Props {
  state: ThreadState;
  onClose(): void;
}

export function SheetDialog({ sheet, view: { state }, onClose }: { sheet: Sheet; view: LiveView; onClose(): void }) {
  const props = { state, onClose };
  switch (sheet.kind) {
    case "switch":
      return <Switch {...props} />;
    case "rewind":
      return <Rewind {...props} turn={sheet.turn} />;
    case "fork":
      return <Fork {...props} turn={sheet.turn} />;
    case "apply":
      return <Apply {...props} />;
    case "rename":
      return <Rename {...props} />;
    case "delete":
      return <Delete {...props} />;
  }
}

interface FormProps {
  title: string;
  verb: string;
  isDanger?: boolean;
  isBlocked?: boolean;
  act(): Promise<unknown>;
  onClose(): void;
  children: ReactNode;
}

function Form({ title, verb, isDanger, isBlocked, act, onClose, children }: FormProps) {
  const action = useAction();
  return (
    <Dialog title={title} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          action.run(() => act().then(onClose));
        }}
      >
        {children}
        <Problem>{action.problem}</Problem>
        <footer>
          <Button look="quiet" onClick={onClose}>
            Cancel
          </Button>
          <Button type="submit" look={isDanger ? "danger" : "primary"} disabled={isBlocked || action.isBusy}>
            {action.isBusy && <Spinner />}
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

function Switch({ state, onClose }: Props) {
  const [target, setTarget] = useState<Target>(state.target);
  const [handoff, setHandoff] = useState(false);
  // Only what differs, since naming the agent would end a fallback.
  const wish = { type: "switch", target: changeOf(state.target, target) ?? {}, handoff } as const;
  const { thinking: keptLevel } = resolveTarget(state, { agent: target.agent });
  const plan = useQuery(JSON.stringify(wish), () => command(state.id, { ...wish, dryRun: true }));
  return (
    <Form title="Switch agent, model or mode" verb="Switch" act={() => command(state.id, wish)} onClose={onClose}>
      <TargetFields cwd={state.cwd} target={target} keptLevel={keptLevel} onChange={setTarget} />
      {(handoff || plan.problem) && (
        <Tick isOn={handoff} onChange={setHandoff}>
          Start a new conversation, with the thread's history
        </Tick>
      )}
      {plan.problem ? <Problem>{plan.problem}</Problem> : <p className="faint">{plan.value?.why ?? "…"}</p>}
    </Form>
  );
}

function Outcome({ plan }: { plan: Query<Written> }) {
  if (plan.problem) return <Problem>{plan.problem}</Problem>;
  if (plan.isLoading || plan.value === undefined) return <Loading what="Working out what would change" />;
  const { count, gaps } = plan.value;
  return (
    <div>
      <p className="faint">{count > 0 ? `${plural(count, "file")} would change:` : "No file would change."}</p>
      <Files list={plan.value} most={SHOWN_FILES} />
      <Gaps gaps={gaps} />
    </div>
  );
}

function Rewind({ state, turn, onClose }: Props & { turn: number }) {
  const [scope, setScope] = useState<RewindScope>("both");
  const wish = { type: "rewind", to: turn, scope } as const;
  const plan = useQuery(`${scope} ${state.turn?.id}`, () => command(state.id, { ...wish, dryRun: true }));
  const rewind = async () => {
    const { text } = await command(state.id, wish);
    if (scope !== "files") restoreDraft(state.id, { text });
  };
  return (
    <Form
      title={`Rewind to before turn ${turn}`}
      verb="Rewind"
      isBlocked={Boolean(plan.problem)}
      act={rewind}
      onClose={onClose}
    >
      <p>This takes back that turn and all after it. Your own edits stay, and you can undo it until the next turn.</p>
      <Choices<RewindScope>
        label="What to take back"
        value={scope}
        options={[
          ["both", "Both"],
          ["files", "Files only"],
          ["conversation", "Conversation only"],
        ]}
        onChange={setScope}
      />
      <Outcome plan={plan} />
    </Form>
  );
}

function Fork({ state, turn, onClose }: Props & { turn?: number }) {
  const [target, setTarget] = useState<Target>(state.target);
  const [hasWorktree, setHasWorktree] = useState(false);
  const fork = async () => {
    const { id } = await api.fork(state.id, {
      key: newKey(),
      at: turn,
      worktree: hasWorktree ? {} : undefined,
      ...target,
    });
    go(`/threads/${id}`);
  };
  return (
    <Form title={turn ? `Fork from before turn ${turn}` : "Fork this thread"} verb="Fork" act={fork} onClose={onClose}>
      <TargetFields cwd={state.cwd} target={target} onChange={setTarget} />
      {state.worktree ? (
        <p className="faint">The fork gets a worktree of its own, with the files as they were then.</p>
      ) : (
        <Tick isOn={hasWorktree} onChange={setHasWorktree}>
          In a git worktree of its own, with the files as they were then
        </Tick>
      )}
    </Form>
  );
}

function Apply({ state, onClose }: Props) {
  const plan = useQuery(String(state.turn?.id), () => command(state.id, { type: "apply", dryRun: true }));
  const apply = async () => {
    const { count, folder } = await command(state.id, { type: "apply" });
    say(`Changed ${plural(count, "file")} in ${folder}.`);
  };
  return (
    <Form title="Apply its changes" verb="Apply" isBlocked={Boolean(plan.problem)} act={apply} onClose={onClose}>
      <p>
        The worktree's changes are merged into <code>{state.worktree?.origin}</code>. Nothing is committed.
      </p>
      <Outcome plan={plan} />
    </Form>
  );
}

function Rename({ state, onClose }: Props) {
  const [title, setTitle] = useState(state.title);
  return (
    <Form
      title="Rename this thread"
      verb="Rename"
      act={() => command(state.id, { type: "rename", title })}
      onClose={onClose}
    >
      <Field label="Title">
        {(id) => <input id={id} value={title} onChange={(event) => setTitle(event.target.value)} />}
      </Field>
    </Form>
  );
}

function Delete({ state, onClose }: Props) {
  const [force, setForce] = useState(false);
  const remove = async () => {
    const { keptBranch } = await api.remove(state.id, { force });
    go("/");
    if (keptBranch) say(`Its branch ${keptBranch} has commits of its own, and stays.`);
  };
  return (
    <Form title="Delete this thread" verb="Delete" isDanger act={remove} onClose={onClose}>
      <p>
        Its log, its subagents and its snapshots are deleted for good
        {state.worktree ? ", and so is its worktree" : ". The files in its folder stay as they are"}.
      </p>
      {state.worktree && (
        <Tick isOn={force} onChange={setForce}>
          Also if the worktree has changes that were not applied
        </Tick>
      )}
    </Form>
  );
}
