import { request } from "node:http";
import { connect } from "node:net";
import { silence, type Transport } from "./transport.ts";

/** To the host on this machine. Only its owner can open the socket, so it needs no token. */
export function socketTransport(socketPath: string): Transport {
  return ({ method, path, body, signal, limitMs }) =>
    new Promise((resolve, reject) => {
      const headers = { host: "tiller", ...(body && { "content-type": "application/json" }) };
      // Node's own ways to a connection and a Host header compile its IPv6 patterns, which slows every command.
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
