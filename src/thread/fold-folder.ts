// Folds the part of the state that is about the thread's folder and its rewinds.
import type { ThreadEvent } from "./events.ts";
import { ownSpansOf } from "./folder-events.ts";
import { SETUP_TOOL, type ThreadState } from "./state.ts";

export function foldFolder(state: ThreadState, event: ThreadEvent): ThreadState {
  const { snapshots, worktree, hidden } = state;
  switch (event.type) {
    case "thread.created":
      return { ...state, worktree: event.worktree };
    case "thread.forked":
      return { ...state, snapshots: undefined, worktree: worktree && { ...worktree, isSetUp: undefined } };
    case "thread.relocated": {
      const { cwd, origin } = event;
      if (worktree && origin) return { ...state, worktree: { ...worktree, origin } };
      const { parent } = state;
      return {
        ...state,
        cwd,
        parent: parent && { ...parent, project: undefined },
        // An outside agent stores its conversations by folder, and a resumed one might keep working in the old folder.
        sessions: state.sessions.map((record) => ({ ...record, conversation: undefined })),
      };
    }
    case "tool.requested": {
      const isSetup = worktree && event.call === undefined && event.tool === SETUP_TOOL;
      return isSetup ? { ...state, worktree: { ...worktree, isSetUp: true } } : state;
    }
    case "snapshot.started": {
      const spans = snapshots?.number === event.number ? snapshots.spans : [];
      return { ...state, snapshots: { number: event.number, spans, open: event.tree } };
    }
    case "snapshot.ended": {
      if (snapshots?.open === undefined) return state;
      const { number, spans, open } = snapshots;
      const next = event.next && { open: event.tree };
      return { ...state, snapshots: { number, spans: [...spans, ...ownSpansOf(open, event)], ...next } };
    }
    case "snapshot.missed":
      return { ...state, snapshots: snapshots && { ...snapshots, open: undefined } };
    case "thread.rewound":
      return {
        ...state,
        hidden: event.hides === undefined ? hidden : [...hidden, { from: event.hides, to: event.seq }],
        sessions: state.sessions.map((record) =>
          event.retired?.includes(record.key) ? { ...record, conversation: undefined } : record,
        ),
      };
    case "rewind.undone":
      return { ...state, hidden: hidden.filter(({ to }) => to !== event.rewind) };
    default:
      return state;
  }
}
