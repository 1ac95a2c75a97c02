// glob and grep share this code. It runs ripgrep in sorted order, and stops as soon as there are enough results.

import { basename, dirname, join } from "node:path";
import { decodeText } from "../../base/text.ts";
import { alternativesOf } from "../../config/permissions/braces.ts";
import { findRepositoryRoot } from "../../config/repository.ts";
import type { ToolResult } from "../../thread/events.ts";
import { MAX_OUTPUT_BYTES, MAX_SEARCH_SECONDS } from "../limits.ts";
import { abridge } from "../output/excerpt.ts";
import { locate, shownPath } from "../paths.ts";
import { hiddenFiles } from "../permissions/rules.ts";
import { supervise } from "../shell/supervise.ts";
import type { Plan, ToolContext } from "../tool.ts";
import { pathMatcher } from "./wildcards.ts";

interface Search {
  /** The file or folder to search. By default, it is the working folder. */
  path?: string;
  flags: string[];
  /** Only files that match this glob are reported. */
  glob?: string;
  /** This character ends each record that ripgrep prints. */
  separator: "\0" | "\n";
  /** Returns the record's file, as ripgrep named it, and the text to show after that name. */
  parse(record: string): { file: string; detail: string } | undefined;
  limit: number;
  whenEmpty: string;
}

const WALK_FLAGS = ["--no-config", "--no-messages", "--hidden", "--glob=!.git", "--sort=path", "--null"];
const MAX_ERROR_BYTES = 2000;

export async function planSearch(context: ToolContext, query: Search): Promise<Plan> {
  // Search the real path, since that is the path that the permission rules checked.
  const root = await locate(query.path ?? ".", context);
  return { run: () => search(root, query, context) };
}

async function search(root: string, query: Search, context: ToolContext): Promise<ToolResult> {
  const { files } = context.system;
  const name = shownPath(root, context.cwd);
  const info = await files.stat(root);
  if (info === undefined) throw new Error(`${name} does not exist. Leave out path to search the working folder.`);
  if (info.kind === "other") throw new Error(`${name} is a pipe, socket or device, and cannot be searched.`);
  const [folder, target] = info.kind === "folder" ? [root, "./"] : [dirname(root), `./${basename(root)}`];
  const filter = fileFilter(query.glob || "*", folder, context.cwd);
  const isHidden = await hiddenFiles(context, root);

  const results: string[] = [];
  const enough = Promise.withResolvers<"enough">();
  let more = false;
  let size = 0;
  let errors = "";
  const onRecords = splitter(query.separator, (record) => {
    const found = more ? undefined : query.parse(record);
    if (found === undefined || !filter.accepts(found.file) || isHidden(join(folder, found.file))) return;
    const file = shownPath(join(folder, found.file), context.cwd);
    const line = (file.includes("\n") ? JSON.stringify(file) : file) + found.detail;
    size += Buffer.byteLength(line) + 1;
    more = results.length === query.limit || size > MAX_OUTPUT_BYTES;
    if (more) enough.resolve("enough");
    else results.push(line);
  });

  const rgPath = await context.system.ripgrep();
  // The flag makes .gitignore work outside a repository. Inside one, it would wrongly apply ignore files from above.
  const ignoreFlags = (await findRepositoryRoot(files, folder)) ? [] : ["--no-require-git"];
  const finish = await supervise(
    {
      command: [rgPath, ...WALK_FLAGS, ...ignoreFlags, ...filter.flags, ...query.flags, "--", target],
      cwd: folder,
      env: context.env,
      limitSeconds: MAX_SEARCH_SECONDS,
      enough: enough.promise,
      onOutput(chunk, stream) {
        if (stream === "stdout") onRecords(chunk);
        else if (errors.length < MAX_ERROR_BYTES) errors += chunk.toString();
      },
    },
    context,
  );

  const cutShort = (status: "ok" | "error", note: string) => ({ status, output: [...results, `[${note}]`].join("\n") });
  if (finish === "stopped") return { status: "cancelled", output: "The search was stopped." };
  if (more || finish === "enough")
    return cutShort("ok", `Only the first ${results.length} are shown. Narrow the pattern or path.`);
  if (finish === "timeout")
    return cutShort("error", `The search timed out after ${MAX_SEARCH_SECONDS} s. Narrow the path.`);
  if (finish.code === null) return cutShort("error", `The search was killed by ${finish.signal}.`);
  if (finish.code > 1 && errors !== "") throw new Error(abridge(errors.trim(), MAX_ERROR_BYTES));
  const output = results.join("\n") || `${query.whenEmpty} in ${name} (files that .gitignore names are skipped).`;
  return { status: "ok", output: finish.code > 1 ? `${output}\n[Some files could not be read.]` : output };
}

/** Filters files by a glob. ripgrep's own --glob is not used, since it would override .gitignore. */
function fileFilter(glob: string, folder: string, cwd: string): { flags: string[]; accepts(file: string): boolean } {
  const negated = glob.startsWith("!");
  const patterns = alternativesOf(negated ? glob.slice(1) : glob);
  if (patterns.some((pattern) => /^~\/|(^|\/)\.\.(\/|$)/.test(pattern))) {
    throw new Error("A glob cannot lead out of the folder that is searched. Name that other folder in path.");
  }
  const matchers = patterns.map(pathMatcher);
  // Pass simple names as a file type, so ripgrep skips files that cannot match. A type leaves .gitignore in force.
  const names = patterns.map((pattern) => pattern.slice(pattern.lastIndexOf("/") + 1));
  const plain = !negated && names.every((name) => /^[\w.*-]+$/.test(name) && !name.includes("**"));
  return {
    flags: plain ? [...names.map((name) => `--type-add=wanted:${name}`), "--type=wanted"] : [],
    accepts(file) {
      // A model's glob may be relative to the searched folder, relative to the working folder, or absolute.
      const path = join(folder, file);
      const fromCwd = folder === cwd ? [] : [shownPath(path, cwd)].filter((shown) => shown !== path);
      const forms = glob.startsWith("/") ? [path] : [file.slice("./".length), ...fromCwd];
      return matchers.some((matches) => forms.some(matches)) !== negated;
    },
  };
}

/** Splits output into records before decoding it, so that a character that spans two chunks stays whole. */
function splitter(separator: string, onRecord: (record: string) => void): (chunk: Buffer) => void {
  let rest = Buffer.alloc(0);
  return (chunk) => {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(separator); end >= 0; end = rest.indexOf(separator)) {
      const record = rest.subarray(0, end);
      // A NUL ends the file's name. The line after it is in the file's own encoding.
      const nameEnd = record.indexOf(0) + 1 || end;
      onRecord(record.toString("utf8", 0, nameEnd) + (nameEnd < end ? decodeText(record.subarray(nameEnd)) : ""));
      rest = rest.subarray(end + 1);
    }
  };
}
