// Simulates the web for `webfetch` and `websearch`: two pages, a redirect, and a SearXNG server.
import type { Http, HttpResponse } from "../../system/network/http.ts";

/** Scenarios name the site by this address. During a run, it is replaced with the testbed's `siteUrl`. */
export const SITE = "http://docs.example/site";

const PAGE = "<h1>Totals</h1><p>Count <b>every</b> item.</p><script>alert(1)</script>";

/** Answers the requests for the site, and passes all others to `http`. */
export function withSite(http: Http): Http {
  return async (request) => {
    const [, page] = /\/site\/(\w+)/.exec(request.url) ?? [];
    if (page === undefined) return http(request);
    if (page === "guide") return answer(200, { "content-type": "text/html" }, PAGE);
    // This page is long enough to fill a small context window.
    if (page === "manual") return answer(200, { "content-type": "text/html" }, PAGE.repeat(250));
    if (page === "moved") return answer(302, { location: "guide" }, "");
    if (page !== "search") return answer(404, {}, "No such page.");
    return answer(200, {}, JSON.stringify({ results: [{ url: `${SITE}/guide`, title: "Totals", content: "Count." }] }));
  };
}

function answer(status: number, headers: HttpResponse["headers"], text: string): HttpResponse {
  async function* body() {
    yield Buffer.from(text);
  }
  return { status, headers, body: body() };
}
