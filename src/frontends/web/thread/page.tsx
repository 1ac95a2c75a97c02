import {
  Archive,
  ArchiveRestore,
  Ellipsis,
  FileDiff,
  FolderInput,
  GitFork,
  GitMerge,
  Pencil,
  SearchX,
  Trash2,
} from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { Link } from "wouter";
import { projectOf } from "../../../thread/state.ts";
import type { LiveView } from "../../../thread/view/live-view.ts";
import { Button, EmptyState, IconButton, Loading, Problem } from "../parts/controls.tsx";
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
  return (
    <>
      <PageHeader title="Thread" />
      {problem === undefined && <Loading what="Loading the thread" />}
      {problem && (
        <EmptyState
          icon={SearchX}
          title={problem.code === "unknown_thread" ? "There is no such thread" : "This thread cannot be read"}
        >
          <p>{problem.code === "unknown_thread" ? "It may have been deleted." : problem.message}</p>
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
        <Button
          look="quiet"
          icon={FileDiff}
          aria-label="Changes"
          aria-pressed={scope !== undefined}
          onClick={() => showChanges(scope ? undefined : "thread")}
        >
          <span className="desktop-only">Changes</span>
        </Button>
        <CallButton cwd={project} thread={id} />
        <Menu view={view} open={open} />
      </PageHeader>
      <div className="thread" data-changes={scope ? "open" : "closed"}>
        <div className="conversation">
          <Transcript view={view} seq={seq} />
          <div className="bottom">
            <Problem>{problem}</Problem>
            <Dock view={view} />
            <Composer view={view} />
          </div>
        </div>
        {scope && <ChangesPanel view={view} scope={scope} />}
      </div>
      {dialog && <ThreadDialog dialog={dialog} view={view} onClose={() => open(undefined)} />}
    </ActionsContext>
  );
}

function Menu({ view: { state }, open }: { view: LiveView; open(dialog: OpenDialog): void }) {
  const closing = { look: "quiet", popoverTarget: "thread-menu", popoverTargetAction: "hide" } as const;
  const archive = () => attempt(command(state.id, { type: "archive", archived: !state.isArchived }));
  return (
    <>
      <IconButton icon={Ellipsis} label="More" popoverTarget="thread-menu" />
      <div id="thread-menu" className="menu" popover="auto">
        <Button {...closing} icon={Pencil} onClick={() => open({ kind: "rename" })}>
          Rename
        </Button>
        <Button {...closing} icon={GitFork} onClick={() => open({ kind: "fork" })}>
          Fork
        </Button>
        <Button {...closing} icon={FolderInput} onClick={() => open({ kind: "relocate" })}>
          Follow a moved project
        </Button>
        {state.worktree && (
          <Button {...closing} icon={GitMerge} onClick={() => open({ kind: "apply" })}>
            Apply its changes
          </Button>
        )}
        <Button {...closing} icon={state.isArchived ? ArchiveRestore : Archive} onClick={archive}>
          {state.isArchived ? "Unarchive" : "Archive"}
        </Button>
        <Button {...closing} icon={Trash2} onClick={() => open({ kind: "delete" })}>
          Delete
        </Button>
      </div>
    </>
  );
}
