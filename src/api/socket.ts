import { request } from "node:http";
import { connect } from "node:net";
import { silence, type Transport } from "./transport.ts";

/** Connects to the host on this machine. Only the socket's owner can open it, so no token is needed. */
export function socketTransport(socketPath: string): Transport {
  return ({ method, path, body, signal, limitMs }) =>
    new Promise((resolve, reject) => {
      const headers = { host: "tiller", ...(body && { "content-type": "application/json" }) };
      // If Node made the connection or the Host header itself, it would compile its IPv6 patterns and slow every
      // command.
      const createConnection = () => connect(socketPath);
      const outgoing = request({ createConnection, setHost: false, method, path, headers, signal }, (response) => {
        response.setTimeout(0);
        resolve({ status: response.statusCode ?? 0, body: response });
      });
      outgoing.setTimeout(limitMs).on("error", reject);
      outgoing.on("timeout", () => outgoing.destroy(silence(limitMs)));
      if (typeof body !== "object") outgoing.end(body);
      else process.getBuiltinModule("node:stream").pipeline(body, outgoing, (error) => error && reject(error));
    });
}
