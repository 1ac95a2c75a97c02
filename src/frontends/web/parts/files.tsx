import type { ChangedFile, FileList } from "../../../thread/folder-events.ts";
import { kindOf, totalsOf } from "../../../thread/view/file-lists.ts";
import { visible } from "../../words.ts";

const LETTERS = { added: "A", changed: "M", deleted: "D", renamed: "R" };

export function FileName({ file }: { file: ChangedFile }) {
  return (
    <>
      <abbr className={`change ${file.change}`} title={kindOf(file)}>
        {LETTERS[kindOf(file)]}
      </abbr>
      <span className="path">{visible(file.from === undefined ? file.path : `${file.from} → ${file.path}`)}</span>
      <LineCounts files={[file]} />
    </>
  );
}

export function LineCounts(list: Omit<FileList, "count">) {
  const { added, removed } = totalsOf(list);
  return (
    <span className="counts">
      {added > 0 && <span className="added">+{added}</span>}
      {removed > 0 && <span className="deleted">−{removed}</span>}
    </span>
  );
}

export function Files({ list: { files, count }, limit }: { list: FileList; limit: number }) {
  return (
    <ul className="files">
      {files.slice(0, limit).map((file) => (
        <li key={file.path}>
          <FileName file={file} />
        </li>
      ))}
      {count > limit && <li className="faint">and {count - limit} more</li>}
    </ul>
  );
}

export function Warnings({ texts }: { texts: string[] }) {
  return texts.map((text) => (
    <p key={text} className="caution">
      {text}
    </p>
  ));
}
