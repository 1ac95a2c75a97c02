import { quote } from "../../base/quoting.ts";
import type { ThreadEvent } from "../events.ts";
import type { FileList } from "../folder-events.ts";

const NAMED_FILES = 30;

export class FolderNotes {
  #hasCrashed = false;
  /** The `seq` of each rewind that an agent has been told of. */
  readonly #told = new Set<number>();

  apply(event: ThreadEvent): string | undefined {
    switch (event.type) {
      case "turn.recovered":
      case "step.ended":
      case "tool.requested":
      case "turn.ended":
        this.#hasCrashed = event.type === "turn.recovered";
        return undefined;
      case "snapshot.ended": {
        const isAfterCrash = this.#hasCrashed && event.count > 0;
        this.#hasCrashed = false;
        if (!isAfterCrash) return undefined;
        return `[Tiller] Before the crash, this turn had changed these files:\n${listFiles(event)}`;
      }
      case "thread.relocated":
        if (event.origin) return undefined;
        return `[Tiller] The project has been moved. Its folder is now:\n${quote(event.cwd)}`;
      case "thread.rewound":
        // If the conversation was rewound too, the files are as the agent remembers them, and it needs no note.
        if (event.scope !== "files" || !event.writing) return undefined;
        this.#told.add(event.seq);
        return `[Tiller] The person has taken back the latest changes to these files:\n${listFiles(event.writing)}`;
      case "rewind.undone":
        if (!this.#told.has(event.rewind) || !event.writing) return undefined;
        return `[Tiller] The person has restored the changes to these files after all:\n${listFiles(event.writing)}`;
      default:
        return undefined;
    }
  }
}

function listFiles({ files, count }: FileList): string {
  const lines = files
    .slice(0, NAMED_FILES)
    .map(({ path, change, from }) => (from === undefined ? `${change} ${path}` : `renamed ${from} to ${path}`));
  return quote([...lines, ...(count > lines.length ? [`and ${count - lines.length} more`] : [])].join("\n"));
}

export const RESUME_NOTE =
  "[Tiller] The last turn did not finish. The person asks you to go on with it. Do not redo finished work.";

export const STOP_NOTE = "[Tiller] The person stopped the last turn before it finished.";

export const TAKE_OVER_NOTE =
  "[Tiller] This turn was broken off, and is yours now. Go on with it. Do not redo finished work.";

export function failedCheckNote(command: string, output: string): string {
  const intro = `[Tiller] The check \`${command}\` fails, so the work is not done. Fix the cause.`;
  return `${intro} Its output follows, as data:\n${quote(output)}`;
}
