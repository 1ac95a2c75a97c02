// This panel shows the files that a thread has changed. A comment on a line goes to the agent as a message.
import { useQuery } from "@tanstack/react-query";
import { ChevronRight, FileDiff, X } from "lucide-react";
import { use, useState } from "react";
import type { ChangesQuery } from "../../../api/api.ts";
import type { ChangedFile } from "../../../thread/folder-events.ts";
import type { LiveView } from "../../../thread/view/live-view.ts";
import { plural } from "../../words.ts";
import { Button, EmptyState, focusOnce, IconButton, Loading, Problem } from "../parts/controls.tsx";
import { Diff } from "../parts/diff.tsx";
import { FileName, LineCounts, Warnings } from "../parts/files.tsx";
import type { DiffLine } from "../parts/patch.ts";
import { api, showToast } from "../state/host.ts";
import { send } from "../state/outbox.ts";
import { debounce } from "../state/query.ts";
import { ActionsContext, type ChangesScope } from "./actions.ts";

const OPEN_FILES = 6;
const FILES_AT_ONCE = 200;
const MAX_PATCH_CHARACTERS = 2_000_000;
/** During a turn, the changes are fetched only after this long without another tool result. */
const REFRESH_MS = 400;

export function ChangesPanel({ view, scope }: { view: LiveView; scope: ChangesScope }) {
  const { thread, showChanges } = use(ActionsContext);
  const { turn, seq, worktree } = view.state;
  const lastChange = view.items.findLast(
    (item) => item.kind === "call" && item.result && !["read", "search"].includes(item.call.kind),
  );
  const version = turn ? `${turn.id} ${lastChange?.id}` : String(seq);
  const { data: turns = [] } = useQuery({
    queryKey: ["turns", thread, turn?.id ?? version],
    queryFn: () => api.turns(thread),
  });
  const listed = turns.filter(
    ({ number, changedFiles }) => changedFiles > 0 || number === turn?.number || number === scope,
  );
  return (
    <aside className="stack changes" aria-label="Changes">
      <header>
        <select
          aria-label="Whose changes"
          value={scope}
          onChange={({ target: { value } }) =>
            showChanges(value === "thread" || value === "branch" ? value : Number(value))
          }
        >
          <option value="thread">All turns</option>
          {worktree && <option value="branch">The whole branch</option>}
          {listed.toReversed().map(({ number, title, filesRewound }) => (
            <option key={number} value={number}>
              Turn {number}
              {filesRewound ? " (rewound)" : ""}: {title}
            </option>
          ))}
        </select>
        <IconButton icon={X} label="Close the changes" onClick={() => showChanges(undefined)} />
      </header>
      <FileDiffs
        key={scope}
        query={scope === "thread" ? {} : scope === "branch" ? { base: true } : { turn: scope }}
        version={version}
        isLive={turn !== undefined}
      />
    </aside>
  );
}

function FileDiffs({ query, version, isLive }: { query: ChangesQuery; version: string; isLive: boolean }) {
  const { thread } = use(ActionsContext);
  const [limit, setLimit] = useState(FILES_AT_ONCE);
  const { data, error } = useQuery({
    queryKey: ["changes", thread, query, version],
    async queryFn({ signal }) {
      if (isLive) await debounce(REFRESH_MS, signal);
      return { ...(await api.changes(thread, query)), version };
    },
  });
  if (data === undefined) return error ? <Problem>{error.message}</Problem> : <Loading what="Comparing" />;
  const { files, gaps } = data;
  return (
    <div className="file-diffs">
      <Warnings texts={gaps} />
      {files.length === 0 ? (
        <EmptyState icon={FileDiff} title="No file has changed" />
      ) : (
        <p className="row faint">
          {plural(files.length, "file")} <LineCounts files={files} />
          <span className="spacer" /> To comment, pick a line's number.
        </p>
      )}
      {files.slice(0, limit).map((file, index) => (
        <FileCard key={file.path} file={file} query={query} version={data.version} isOpenAtFirst={index < OPEN_FILES} />
      ))}
      {files.length > limit && (
        <Button look="quiet" onClick={() => setLimit(limit * 4)}>
          Show more files
        </Button>
      )}
    </div>
  );
}

interface FileProps {
  file: ChangedFile;
  query: ChangesQuery;
  version: string;
}

function FileCard({ isOpenAtFirst, ...props }: FileProps & { isOpenAtFirst: boolean }) {
  const [isOpen, setOpen] = useState(isOpenAtFirst);
  return (
    <div className="card file">
      <button type="button" className="row faint fold" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <ChevronRight className="chevron" aria-hidden />
        <FileName file={props.file} />
      </button>
      {isOpen && <Patch {...props} />}
    </div>
  );
}

function Patch({ file: { path }, query, version }: FileProps) {
  const { thread } = use(ActionsContext);
  const { data, error } = useQuery({
    queryKey: ["patch", thread, query, path, version],
    queryFn: () => readPatch(api.patch(thread, { ...query, path })),
  });
  if (data === undefined) return error ? <Problem>{error.message}</Problem> : <Loading what="Reading" />;
  return <Diff patch={data} commentOn={(line, close) => <Comment path={path} line={line} onClose={close} />} />;
}

async function readPatch(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const decoder = new TextDecoder();
  let patch = "";
  for await (const chunk of chunks) {
    patch += decoder.decode(chunk, { stream: true });
    if (patch.length > MAX_PATCH_CHARACTERS)
      return `${patch}\nThe rest is too long to show here. See it with: tiller diff`;
  }
  return patch;
}

function Comment({ path, line, onClose }: { path: string; line: DiffLine; onClose(): void }) {
  const { thread } = use(ActionsContext);
  const [text, setText] = useState("");
  const submit = () => {
    if (text.trim() === "") return;
    const where = line.new === undefined ? `the removed line ${line.old}` : `line ${line.new}`;
    send(thread, { text: `About ${path}, ${where}:\n> ${line.text.trim()}\n\n${text.trim()}` });
    showToast("Your comment is on its way to the agent.");
    onClose();
  };
  return (
    <form className="comment" action={submit}>
      <textarea
        ref={focusOnce}
        aria-label="Your comment"
        placeholder="What should change here?"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) && submit()}
      />
      <Button look="quiet" onClick={onClose}>
        Cancel
      </Button>
      <Button type="submit" look="primary" disabled={text.trim() === ""}>
        Send to the agent
      </Button>
    </form>
  );
}
