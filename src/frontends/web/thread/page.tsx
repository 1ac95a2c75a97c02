import {
  Archive,
  ArchiveRestore,
  Ellipsis,
  FileDiff,
  FolderInput,
  GitFork,
  GitMerge,
  type LucideIcon,
  Pencil,
  SearchX,
  Trash2,
} from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { Link } from "wouter";
import { projectOf } from "../../../thread/state.ts";
import type { LiveView } from "../../../thread/view/live-view.ts";
import { Button, EmptyState, IconButton, Loading, Problem, ToolbarButton } from "../parts/controls.tsx";
import { baseName } from "../parts/format.ts";
import { PageHeader } from "../parts/page.tsx";
import { attempt, command } from "../state/host.ts";
import { useLiveThread } from "../state/live.ts";
import { muteWhileFocused } from "../state/notifications.ts";
import { markSeen } from "../state/threads.ts";
import { CallButton } from "../voice/panel.tsx";
import { type Actions, ActionsContext, type ChangesScope, type OpenDialog } from "./actions.ts";
import { ChangesPanel } from "./changes.tsx";
import { Composer } from "./composer.tsx";
import { ThreadDialog } from "./dialogs.tsx";
import { Dock } from "./dock.tsx";
import { Transcript } from "./transcript.tsx";

export function ThreadPage({ id, seq }: { id: string; seq?: number }) {
  const { view, problem } = useLiveThread(id);
  if (view) return <Thread view={view} problem={problem?.message} seq={seq} />;
  const isGone = problem?.code === "unknown_thread";
  return (
    <>
      <PageHeader title="Thread" />
      {problem === undefined && <Loading what="Loading the thread" />}
      {problem && (
        <EmptyState icon={SearchX} title={isGone ? "There is no such thread" : "This thread cannot be read"}>
          <p>{isGone ? "It may have been deleted." : problem.message}</p>
          <Link className="button" href="/">
            Start a new one
          </Link>
        </EmptyState>
      )}
    </>
  );
}

function Thread({ view, problem, seq }: { view: LiveView; problem?: string; seq?: number }) {
  const { id, title, worktree, parent, updatedAt } = view.state;
  const { activity } = view;
  const [dialog, open] = useState<OpenDialog>();
  const [scope, showChanges] = useState<ChangesScope>();
  const actions = useMemo((): Actions => ({ thread: id, open, showChanges, unfolded: new Map() }), [id]);
  const settledAt = activity === "running" ? 0 : updatedAt;
  useEffect(() => {
    const markIfVisible = () => document.hidden || markSeen(id, settledAt);
    markIfVisible();
    document.addEventListener("visibilitychange", markIfVisible);
    return () => document.removeEventListener("visibilitychange", markIfVisible);
  }, [id, settledAt]);
  useEffect(() => muteWhileFocused(id), [id]);

  const project = projectOf(view.state);
  const subtitle = (
    <>
      <span className={`state ${activity}`} role="status" data-state={activity}>
        {{ idle: "Idle", running: "Working", waiting: "Needs you" }[activity]}
      </span>
      <span title={view.state.cwd}>{baseName(project)}</span>
      {worktree && <span>{worktree.branch}</span>}
      {view.state.isArchived && <span>archived</span>}
      {parent && <Link href={`/threads/${parent.thread}`}>Back to its parent</Link>}
    </>
  );
  return (
    <ActionsContext value={actions}>
      <PageHeader title={title || "New thread"} subtitle={subtitle}>
        <ToolbarButton
          look="quiet"
          icon={FileDiff}
          label="Changes"
          aria-pressed={scope !== undefined}
          onClick={() => showChanges(scope ? undefined : "thread")}
        />
        <CallButton cwd={project} thread={id} />
        <Menu view={view} open={open} />
      </PageHeader>
      <div className="thread" data-changes={scope ? "open" : "closed"}>
        <div className="stack conversation">
          <Transcript view={view} seq={seq} />
          <div className="stack bottom">
            <Problem>{problem}</Problem>
            <Dock view={view} />
            <Composer view={view} />
          </div>
        </div>
        {scope && <ChangesPanel view={view} scope={scope} />}
      </div>
      {dialog && (
        <ThreadDialog dialog={dialog} state={view.state} progress={view.progress} onClose={() => open(undefined)} />
      )}
    </ActionsContext>
  );
}

function Menu({ view: { state }, open }: { view: LiveView; open(dialog: OpenDialog): void }) {
  const item = (icon: LucideIcon, label: string, onClick: () => void) => (
    <Button look="quiet" icon={icon} popoverTarget="thread-menu" popoverTargetAction="hide" onClick={onClick}>
      {label}
    </Button>
  );
  const archive = () => attempt(command(state.id, { type: "archive", archived: !state.isArchived }));
  return (
    <>
      <IconButton icon={Ellipsis} label="More" popoverTarget="thread-menu" />
      <div id="thread-menu" className="card picks menu" popover="auto">
        {item(Pencil, "Rename", () => open({ kind: "rename" }))}
        {item(GitFork, "Fork", () => open({ kind: "fork" }))}
        {item(FolderInput, "Follow a moved project", () => open({ kind: "relocate" }))}
        {state.worktree && item(GitMerge, "Apply its changes", () => open({ kind: "apply" }))}
        {state.isArchived ? item(ArchiveRestore, "Unarchive", archive) : item(Archive, "Archive", archive)}
        {item(Trash2, "Delete", () => open({ kind: "delete" }))}
      </div>
    </>
  );
}
