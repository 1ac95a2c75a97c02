import * as z from "zod";
import { decodeText, detectEncoding, isBinary } from "../../base/text.ts";
import { proxyFor } from "../../system/network/proxy.ts";
import type { ToolResult } from "../../thread/events.ts";
import { argumentsOf } from "../arguments.ts";
import { imageResult } from "../images/fit.ts";
import { MAX_REDIRECTS } from "../limits.ts";
import { reportText } from "../output/capture.ts";
import { abridge } from "../output/excerpt.ts";
import type { Access, Tool, ToolContext } from "../tool.ts";
import { isPrivateAddress, literalAddress, looksPrivate } from "./addresses.ts";
import { type Download, download, withTimeLimit } from "./download.ts";
import { markdownOf } from "./html.ts";

const MAX_URL_CHARACTERS = 8000;
const MAX_ERROR_PAGE_BYTES = 2000;
const CHARSET_SAMPLE_BYTES = 2048;
const ACCEPT = "text/markdown, text/html;q=0.9, text/*;q=0.8, application/json;q=0.8, */*;q=0.5";
const REDIRECTS = [301, 302, 303, 307, 308];
/** Content types that are never text. Others are judged by their bytes, since servers often mislabel source files. */
const NEVER_TEXT = /^(audio|font)\/|^video\/(?!mp2t)|^application\/(pdf|zip|gzip|wasm|x-tar)$/;

const schema = argumentsOf({ url: z.string().min(1).max(MAX_URL_CHARACTERS).describe("An http or https address") });

export const webfetch: Tool<z.infer<typeof schema>> = {
  name: "webfetch",
  description: "Fetch a web page as Markdown, or a text, JSON or image file as it is. No script is run.",
  kind: "fetch",
  recovery: "replay",
  schema,
  title: ({ url }) => url,
  // Only the name is judged here, since a DNS lookup would already send that name out of the machine.
  access: async ({ url }) => [accessTo(addressOf(url))],
  plan: async ({ url }, context) => ({ run: () => fetchWithRedirects(addressOf(url), context) }),
};

function addressOf(given: string, base?: URL): URL {
  const url = URL.parse(given, base?.href);
  const quoted = JSON.stringify(abridge(given, 200));
  if (url === null || !/^https?:$/.test(url.protocol)) {
    const subject = base ? `${base} redirects to ${quoted}, which` : quoted;
    throw new Error(`${subject} is not an http:// or https:// address.`);
  }
  // In an approval request, the person could mistake the name before the "@" for the host.
  if (url.username || url.password) throw new Error("An address with a user name or password is not fetched.");
  url.hash = "";
  return url;
}

function accessTo(url: URL, isPrivate = looksPrivate(url)): Access {
  return { type: "fetch", url: url.href, host: url.host, isPrivate };
}

async function fetchWithRedirects(first: URL, context: ToolContext): Promise<ToolResult> {
  const allowed = new Map<string, string[] | undefined>();
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    if (!allowed.has(url.origin)) {
      const { addresses, refusal } = await checkHost(url, url === first, context);
      if (refusal) return { status: "denied", output: url === first ? refusal : `It redirects to ${url}. ${refusal}` };
      allowed.set(url.origin, addresses);
    }
    const request = { url: url.href, headers: { accept: ACCEPT }, addresses: allowed.get(url.origin) };
    const answer = await download(request, context, (head) => !targetOf(head) && !NEVER_TEXT.test(typeOf(head)));
    const target = targetOf(answer);
    if (target === undefined) return formatAnswer(url, answer, context);
    url = addressOf(target, url);
  }
  throw new Error(`${first} redirects more than ${MAX_REDIRECTS} times, which is the limit.`);
}

/** Checks permission for a host's name, then for its IP addresses. The request must use only the returned ones. */
async function checkHost(url: URL, isJudged: boolean, context: ToolContext) {
  const refusal = isJudged ? undefined : await context.permit(accessTo(url));
  if (refusal !== undefined) return { refusal };
  const literal = literalAddress(url);
  const lookUp = () =>
    context.system.resolve(url.hostname).catch((error: unknown) => {
      // Behind a proxy there may be no DNS. The name could then lead anywhere, so it counts as private below.
      if (proxyFor(url, context.env) === undefined) throw error;
      return undefined;
    });
  const addresses = literal ? [literal] : await withTimeLimit(url, context, lookUp);
  // A proxy looks the name up again and may get another address. Without TLS, nothing proves which server answers.
  const isUnverified = !literal && url.protocol === "http:" && proxyFor(url, context.env) !== undefined;
  const isNewlyPrivate = !looksPrivate(url) && (isUnverified || (addresses?.some(isPrivateAddress) ?? true));
  return { addresses, refusal: isNewlyPrivate ? await context.permit(accessTo(url, true)) : undefined };
}

function targetOf({ status, headers: { location } }: Omit<Download, "bytes">): string | undefined {
  // Node reads a header as Latin-1, and servers write this one in UTF-8.
  return REDIRECTS.includes(status) && location ? decodeText(Buffer.from(location, "latin1")) : undefined;
}

function typeOf({ headers }: Omit<Download, "bytes">): string {
  return headers["content-type"]?.split(/[;,]/)[0]?.trim().toLowerCase() ?? "";
}

async function formatAnswer(url: URL, answer: Download, context: ToolContext): Promise<ToolResult> {
  const { status, bytes } = answer;
  const type = typeOf(answer);
  // UTF-16 without a byte order mark looks binary, so there the header decides.
  const isText = !isBinary(bytes) || /charset=["']?utf-16/i.test(answer.headers["content-type"] ?? "");
  const text = isText && !NEVER_TEXT.test(type) ? textOf(answer) : undefined;
  const isHtml =
    /^(text\/html|application\/xhtml\+xml)$/.test(type) || (!type && /^\s*<(!doctype )?html/i.test(text ?? ""));
  const shown = text !== undefined && isHtml ? await markdownOf(text, context) : text;
  if (status < 200 || status > 299) {
    const page = abridge(context.redact(shown ?? ""), MAX_ERROR_PAGE_BYTES);
    return { status: "error", output: `${url} answered with status ${status}.\n${page}`.trim() };
  }
  if (shown === undefined) {
    const shows = "webfetch shows only text and PNG, JPEG, GIF and WebP images";
    const output = `${url} is ${abridge(type, 100) || "binary data"}, and ${shows}.`;
    return (await imageResult(url.href, bytes, context)) ?? { status: "error", output };
  }
  if (shown.trim() === "")
    return { status: "ok", output: `${url} has no text${isHtml ? " without its scripts" : ""}.` };
  // The output names the address that answered, since the page's links are relative to it.
  return { status: "ok", output: await reportText(`From ${url}:\n\n${shown}`, context) };
}

/** Decodes a body. As in a browser, a byte order mark decides the charset, then the header, then the page's tag. */
function textOf({ headers, bytes }: Download): string {
  const start = bytes.toString("latin1", 0, CHARSET_SAMPLE_BYTES);
  const inPage = /<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)/i.exec(start)?.[1];
  const charset = /charset=["']?([\w-]+)/i.exec(headers["content-type"] ?? "")?.[1] ?? inPage;
  // A page whose own tag can be read as ASCII is not in UTF-16, whatever the tag says.
  const isDeclared = charset !== undefined && !(charset === inPage && /^utf-16/i.test(charset));
  if (!isDeclared || detectEncoding(bytes).bomBytes > 0) return decodeText(bytes);
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    // TextDecoder does not know the declared charset.
    return decodeText(bytes);
  }
}
