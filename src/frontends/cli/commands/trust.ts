import type { TrustReview } from "../../../thread/view/trust.ts";
import { asOneLine, needsTrust, shownItems, TRUST_WARNING } from "../../trust-words.ts";
import { type Paint, paintFor, plural, printResult, tell } from "../display/output.ts";
import { EXIT } from "../exit.ts";
import type { JsonOption } from "../flags.ts";
import { folderOf } from "../folders.ts";
import type { Ports } from "../ports.ts";
import { confirmAtKeyboard } from "../prompt.ts";

interface TrustOptions extends JsonOption {
  cwd?: string;
  revoke?: boolean;
  yes?: boolean;
  dryRun?: boolean;
}

const SHOWN = { lines: 200, characters: 20_000 };

export async function trust(ports: Ports, { json, revoke, yes, dryRun, ...options }: TrustOptions): Promise<number> {
  const cwd = folderOf(ports, options.cwd);
  if (revoke) {
    const { path } = await ports.admin("revokeTrust", { cwd });
    printResult(json, { path, trusted: false }, `The settings of the project in ${cwd} are no longer trusted.`);
    return EXIT.done;
  }
  const { path, ...review } = await ports.admin("reviewTrust", { cwd });
  const report = (now: TrustReview, words: string) => {
    printResult(json, { path, trusted: !needsTrust(now), ...now }, words);
    return EXIT.done;
  };
  if (review.items.length === 0) return report(review, `${review.root} has no settings that need trust.`);

  const asks = needsTrust(review) && !yes && !dryRun && process.stdin.isTTY && process.stderr.isTTY;
  // The settings are printed on the same stream as the question, so that nobody is asked about what they cannot see.
  const stream = asks ? process.stderr : process.stdout;
  if (asks || !json) stream.write(`${reviewLines(review, paintFor(stream)).join("\n")}\n\n`);
  if (!needsTrust(review)) return report(review, "All of this is trusted already. To take that back, add --revoke.");
  if (dryRun) return report(review, "Nothing has been changed. To trust this, leave out --dry-run.");
  if (asks) tell(TRUST_WARNING);
  if (asks && !(await confirmAtKeyboard("Trust these settings?"))) {
    report(review, "Nothing more is trusted. Threads run without those settings.");
    return EXIT.failed;
  }
  const granted = await ports.admin("trust", { cwd, fingerprint: review.fingerprint });
  return report(granted, "These settings now apply, until they change. To take that back, add --revoke.");
}

/** Describes a project's settings. File contents come first, so they cannot push the summary off the screen. */
export function reviewLines(review: TrustReview, paint: Paint): string[] {
  const items = shownItems(review);
  const texts = items
    .filter(({ text, isTrusted }) => text !== "" && !isTrusted)
    .flatMap(({ name, text }) => [name, ...quoted(text).map((line) => paint("dim", line)), ""]);
  const effects = items.flatMap(({ name, status, isTrusted, allows }) => [
    `  ${paint("bold", name)} ${paint(isTrusted ? "green" : "yellow", `(${status})`)}`,
    ...allows.map((sentence) => `    · ${sentence}`),
  ]);
  return [...texts, `What the settings in ${asOneLine(review.root)} would allow:`, ...effects];
}

function quoted(text: string): string[] {
  const lines = text.slice(0, SHOWN.characters).split("\n").slice(0, SHOWN.lines);
  const rest = text.length - lines.join("\n").length;
  return [...lines.map((line) => `  │ ${line}`), ...(rest > 0 ? [`  … and ${plural(rest, "more character")}`] : [])];
}
