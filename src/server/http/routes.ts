// Serves each entry of the API's tables by calling the method of the same name.
import type { Admin, Lifecycle } from "../../api/admin.ts";
import { API, type Api } from "../../api/api.ts";
import { inputs } from "../../api/schemas/inputs.ts";
import { ADMIN, LIFECYCLE } from "../../api/table/admin.ts";
import { callMethod, type Table, takesThread } from "../../api/table/endpoint.ts";
import { READ_LOG } from "../../api/table/public.ts";
import { isRecord } from "../../base/json.ts";
import { isEvent } from "../../thread/view/previews.ts";
import { type Route, type RouteRequest, route, validate } from "./route.ts";

export function routesFor(api: Api, control: Admin & Lifecycle, version: string): Route[] {
  const special = specialRoutes(api, version);
  const usual = [...tableRoutes(API, api), ...tableRoutes({ ...ADMIN, ...LIFECYCLE }, control)];
  return [...special, ...usual.filter(({ endpoint }) => special.every((other) => other.endpoint !== endpoint))];
}

function tableRoutes(table: Table, target: object): Route[] {
  return Object.entries(table).map(([name, endpoint]) => {
    const call = <Result>({ thread, input, signal }: RouteRequest<unknown>) => {
      const value = endpoint.argument && isRecord(input) ? input[endpoint.argument] : input;
      const args = [...(takesThread(endpoint) ? [thread] : []), ...(endpoint.input ? [value] : []), signal];
      return callMethod<Result>(target, name, args);
    };
    return endpoint.stream
      ? { endpoint, bytes: call<AsyncIterable<Uint8Array>> }
      : { endpoint, json: call<Promise<unknown>> };
  });
}

/** These routes do more than pass their input to a method. */
function specialRoutes(api: Api, version: string): Route[] {
  const withEnvironment = inputs.z.object({ env: inputs.env.optional() });
  return [
    route({
      endpoint: API.command,
      json: ({ thread, input, raw, signal }) => api.command(thread, input, validate(withEnvironment, raw).env, signal),
    }),
    route({
      endpoint: API.subscribe,
      async *frames({ thread, input, request, signal }) {
        const lastId = request.headers["last-event-id"];
        const { after } = lastId ? validate(API.subscribe.input(inputs), { after: lastId }) : input;
        yield* api.subscribe(thread, { ...input, after, signal });
      },
    }),
    route({
      endpoint: READ_LOG,
      async json({ thread, input: { after, limit } }) {
        for await (const updates of api.subscribe(thread, { after, follow: false })) {
          if (updates.length > 0) return updates.filter(isEvent).slice(0, limit);
        }
        return [];
      },
    }),
    route({
      endpoint: API.watch,
      async *frames({ signal }) {
        for await (const changes of api.watch(signal)) yield [{ changes }];
      },
    }),
    route({
      endpoint: API.restore,
      takesBytes: true,
      json: ({ request, input }) =>
        api.restore(request.iterator({ destroyOnReturn: false }), input).finally(() => request.resume()),
    }),
    route({
      endpoint: { route: "GET /v1/openapi.json" },
      json: async () => (await import("./openapi.ts")).openApiDocument(version),
    }),
  ];
}
