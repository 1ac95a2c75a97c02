// Node reads NODE_EXTRA_CA_CERTS only as it starts. A service gets the variable later, from the login shell, and a
// thread gets it from its client. So each connection is given the certificates that its own environment names.
import type { SecureContext } from "node:tls";
import type { Environment } from "../../base/environment.ts";
import { realFiles } from "../files/files.ts";

const MAX_FILE_BYTES = 8 * 1024 * 1024;
const readAtStart = process.env.NODE_EXTRA_CA_CERTS;

/** Building a context parses every root certificate, so each is kept, by the extra certificates that it has. */
const contexts = new Map<string, SecureContext>();

/** Returns the TLS options for a connection. As in Node itself, a file that cannot be read adds nothing. */
export async function trustFor(env: Environment): Promise<{ ca?: string; secureContext?: SecureContext }> {
  const path = env.NODE_EXTRA_CA_CERTS;
  if (!path || path === readAtStart) return {};
  const extra = await realFiles.read(path, 0, MAX_FILE_BYTES).then(String, () => "");
  if (extra === "") return {};
  const tls = process.getBuiltinModule("node:tls");
  const secureContext = contexts.get(extra) ?? tls.createSecureContext({ ca: [...tls.getCACertificates(), extra] });
  contexts.set(extra, secureContext);
  // The pool of connections tells them apart by `ca`, so no thread reuses one that only another thread would trust.
  return { ca: extra, secureContext };
}
