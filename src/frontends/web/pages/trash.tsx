import { useQuery } from "@tanstack/react-query";
import { Trash2, Undo2 } from "lucide-react";
import { useState } from "react";
import { TRASH_DAYS, type TrashEntry } from "../../../api/storage.ts";
import { shortId } from "../../../thread/state.ts";
import { describeRestored } from "../../storage-words.ts";
import { localTime } from "../../words.ts";
import { Button, EmptyState, IconButton, Loading, Problem, TextField } from "../parts/controls.tsx";
import { PageHeader } from "../parts/page.tsx";
import { api, showToast } from "../state/host.ts";
import { refetch, useAction } from "../state/query.ts";

const SHOWN_FILES = 10;

export function TrashPage() {
  const { data: entries, error } = useQuery({ queryKey: ["trash"], queryFn: () => api.trash() });
  return (
    <>
      <PageHeader title="Trash" />
      <div className="page">
        <div className="sheet">
          <Problem>{error?.message}</Problem>
          {entries === undefined && !error && <Loading what="Loading the trash" />}
          {entries?.length === 0 && (
            <EmptyState icon={Trash2} title="The trash is empty">
              <p>Files that git cannot bring back stay here for {TRASH_DAYS} days after a deletion or a rewind.</p>
            </EmptyState>
          )}
          {entries?.map((entry) => (
            <Entry key={entry.id} entry={entry} />
          ))}
        </div>
      </div>
    </>
  );
}

function Entry({ entry }: { entry: TrashEntry }) {
  const { id, at, expiresAt, reason, thread, files } = entry;
  const [folder, setFolder] = useState(entry.restoreTo);
  const [showsAll, setShowsAll] = useState(false);
  const { run, isBusy, problem } = useAction();
  const restore = (chosen?: string[]) =>
    run(async () => {
      const to = folder === entry.restoreTo ? undefined : folder;
      const result = await api.restoreFromTrash({ entry: id, files: chosen, to }).finally(() => refetch("trash"));
      showToast(describeRestored(result).join("\n"), result.skipped.length > 0);
    });
  const shown = showsAll ? files : files.slice(0, SHOWN_FILES);
  return (
    <section className="card trash-entry" aria-label={`Entry ${id}`}>
      <header>
        <h2>{thread ? `From ${reason === "rm" ? "deleting" : `the ${reason} of`} thread ${shortId(thread)}` : id}</h2>
        <p className="faint">
          {localTime(at)} · kept until {localTime(expiresAt)}
        </p>
      </header>
      <ul>
        {shown.map((file) => (
          <li key={file} className="row">
            <code className="path">{file}</code>
            <span className="spacer" />
            <IconButton icon={Undo2} label={`Put back ${file}`} disabled={isBusy} onClick={() => restore([file])} />
          </li>
        ))}
      </ul>
      {shown.length < files.length && (
        <Button look="quiet" onClick={() => setShowsAll(true)}>
          {files.length - shown.length} more
        </Button>
      )}
      <footer>
        <TextField label="Into the folder" value={folder} onChange={setFolder} />
        <Button icon={Undo2} disabled={isBusy} onClick={() => restore()}>
          Put all back
        </Button>
      </footer>
      <Problem>{problem}</Problem>
    </section>
  );
}
