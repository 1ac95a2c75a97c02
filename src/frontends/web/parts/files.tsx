import type { ChangedFile, FileList } from "../../../thread/folder-events.ts";
import { visible } from "../../words.ts";

const LETTERS = { added: "A", changed: "M", deleted: "D" };

export function FileName({ file }: { file: ChangedFile }) {
  return (
    <>
      <abbr className={`change ${file.change}`} title={file.change}>
        {LETTERS[file.change]}
      </abbr>
      <span className="path">{visible(file.path)}</span>
      <LineCounts files={[file]} />
    </>
  );
}

export function LineCounts({ files }: { files: ChangedFile[] }) {
  const sum = (side: "added" | "removed") => files.reduce((lines, file) => lines + (file[side] ?? 0), 0);
  return (
    <span className="counts">
      {sum("added") > 0 && <span className="added">+{sum("added")}</span>}
      {sum("removed") > 0 && <span className="deleted">−{sum("removed")}</span>}
    </span>
  );
}

export function Files({ list: { files, count }, most }: { list: FileList; most: number }) {
  return (
    <ul className="files">
      {files.slice(0, most).map((file) => (
        <li key={file.path}>
          <FileName file={file} />
        </li>
      ))}
      {count > most && <li className="faint">and {count - most} more</li>}
    </ul>
  );
}

export function Gaps({ gaps }: { gaps: string[] }) {
  return gaps.map((gap) => (
    <p key={gap} className="caution">
      {gap}
    </p>
  ));
}
