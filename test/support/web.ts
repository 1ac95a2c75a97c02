import { request } from "node:http";
import { world } from "./world.ts";

/**
 * Makes a test world whose host listens on TCP. `ask` sends the token unless `headers` replaces it, and adds the
 * headers in `more`.
 */
export async function webWorld(script, options = {}, flags = []) {
  const w = await world(script, options);
  const { url, link, remoteLink } = await w.json("web", "--port", "0", ...flags);
  const { token, id: tokenId } = await w.json("token", "create", "test");
  const open = (path, { method = "GET", headers = { authorization: `Bearer ${token}` }, more = {}, body } = {}) =>
    new Promise((resolve, reject) => {
      const sent = typeof body === "object" ? JSON.stringify(body) : body;
      request(url + path, { method, headers: { ...headers, ...more }, agent: false }, resolve)
        .on("error", reject)
        .end(sent);
    });
  const ask = async (path, given) => {
    const response = await open(path, given);
    const text = (await response.setEncoding("utf8").toArray()).join("");
    const body = response.headers["content-type"] === "application/json" ? JSON.parse(text) : text;
    return { status: response.statusCode, headers: response.headers, body };
  };
  const post = (path, body, more) => ask(path, { method: "POST", body, more });
  return { ...w, modelUrl: w.url, url, link, remoteLink, token, tokenId, open, ask, post };
}
