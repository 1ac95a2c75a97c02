// Writes and reads a backup with the system's tar. The checksum in the gzip trailer reveals a damaged or cut file.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import type { Environment } from "../../base/environment.ts";
import { codeOf, Failure, messageOf } from "../../base/failure.ts";
import { MANIFEST } from "./format.ts";

/** Git objects are compressed already, so a higher level costs much and gains little. */
const GZIP_LEVEL = 2;
const MAX_COMPLAINT_CHARACTERS = 1_000_000;
const QUOTED_LINES = 3;
/** The first name in a tar file lies within this many bytes, even after an extended header. */
const HEADERS_BYTES = 2048;
/** Matches tar's warning (GNU or BSD) about a file that was changed or deleted while tar was running. */
const CHANGED = /^\w*tar: (.*): (file changed as we read it|File removed before|File shrank by|.*No such file or dir)/;
const HARMLESS = /socket ignored$|cannot archive sockets|(due to|delayed from) previous errors\.?$/;

function startTar(args: string[], { PATH, LANG, LC_CTYPE }: Environment) {
  // Tar gets few variables, since TAR_OPTIONS could change the format. Its messages are parsed, so must be in English.
  const env = { PATH, LANG, LC_CTYPE, LC_MESSAGES: "C", COPYFILE_DISABLE: "1" };
  const child = spawn("tar", args, { env });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    if (stderr.length < MAX_COMPLAINT_CHARACTERS) stderr += text;
  });
  const ended = once(child, "close").then(
    () => ({ code: child.exitCode, lines: stderr.split("\n").filter((line) => line && !HARMLESS.test(line)) }),
    (error: unknown) => {
      if (codeOf(error) !== "ENOENT") throw error;
      throw new Failure("usage", "tar is not on the PATH. Install it to make and restore backups.");
    },
  );
  return { child, ended };
}

function tarFailure(lines: string[]): Failure {
  const complaint = lines.slice(0, QUOTED_LINES).join("; ") || "tar was killed";
  const isFull = /No space left|quota exceeded|Wrote only/.test(complaint);
  return isFull ? new Failure("disk_full", `The disk is full (${complaint})`) : new Failure("conflict", complaint);
}

type NamesByFolder = Record<string, string[]>;

/** Packs `sources` into a new gzipped tar file. Returns the paths that changed while tar was reading them. */
export async function writeArchive(file: string, sources: NamesByFolder, env: Environment): Promise<string[]> {
  const operands = Object.entries(sources).flatMap(([from, names]) => (names.length > 0 ? ["-C", from, ...names] : []));
  const { child, ended } = startTar(["-c", "-f", "-", ...operands], env);
  const output = createWriteStream(file, { flags: "wx", mode: 0o600, flush: true });
  const writing = pipeline(child.stdout, createGzip({ level: GZIP_LEVEL }), output);
  const [tar, written] = await Promise.allSettled([ended, writing]);
  if (tar.status === "rejected") throw tar.reason;
  if (written.status === "rejected") throw written.reason;
  const { code, lines } = tar.value;
  const changed = lines.flatMap((line) => CHANGED.exec(line)?.[1] ?? []);
  const faults = lines.filter((line) => !CHANGED.test(line));
  if (code === null || (code !== 0 && (faults.length > 0 || changed.length === 0))) throw tarFailure(faults);
  return changed;
}

/** Throws if `file` is damaged or is not a Tiller backup. It reads the whole file and writes nothing. */
export async function verifyArchive(file: string): Promise<void> {
  const foreign = new Failure("usage", `${file} is not a backup of Tiller's`);
  const expected = Buffer.from(`${MANIFEST}\0`);
  let start = Buffer.alloc(0);
  try {
    await pipeline(createReadStream(file), createGunzip(), async (chunks: AsyncIterable<Buffer>) => {
      for await (const chunk of chunks) {
        if (start.length < HEADERS_BYTES) start = Buffer.concat([start, chunk]).subarray(0, HEADERS_BYTES);
      }
    });
  } catch (error) {
    if (codeOf(error) === "Z_BUF_ERROR") throw new Failure("usage", `${file} is cut short`);
    if (/incorrect header check/.test(messageOf(error))) throw foreign;
    const cause = codeOf(error)?.startsWith("Z_") ? "is damaged" : "cannot be read";
    throw new Failure("usage", `${file} ${cause} (${messageOf(error)})`);
  }
  if (!start.includes(expected)) throw foreign;
}

/** Unpacks a backup into `folder`. GNU tar and bsdtar both refuse a path that leads out of the folder. */
export async function extractArchive(file: string, folder: string, env: Environment): Promise<void> {
  const { child, ended } = startTar(["-x", "-p", "--no-same-owner", "-f", "-", "-C", folder], env);
  child.stdout.resume();
  const [tar, read] = await Promise.allSettled([ended, pipeline(createReadStream(file), createGunzip(), child.stdin)]);
  if (tar.status === "rejected") throw tar.reason;
  if (tar.value.code !== 0) throw tarFailure(tar.value.lines);
  // Tar may exit before it has read the padding at the end.
  const hasExitedEarly = (error: unknown) => ["EPIPE", "ERR_STREAM_PREMATURE_CLOSE"].includes(codeOf(error) ?? "");
  if (read.status === "rejected" && !hasExitedEarly(read.reason)) throw read.reason;
  // Flush the new files to disk, since the old data is about to be moved aside. macOS ignores the arguments of `sync`.
  await once(spawn("sync", ["-f", folder], { env: { PATH: env.PATH }, stdio: "ignore" }), "close").catch(() => {});
}
