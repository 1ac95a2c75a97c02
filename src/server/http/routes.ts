// The interface over HTTP. What is under /v1 is a promise; what is under /internal is for Tiller's own clients.
import * as z from "zod";
import type { Admin, HostStatus } from "../../api/admin.ts";
import type { Api } from "../../api/api.ts";
import * as schemas from "../../api/schemas.ts";
import { isEvent } from "../../thread/view/previews.ts";
import { type Route, route, validate } from "./route.ts";

export interface HostControl {
  version: string;
  status(): Promise<HostStatus>;
  /** Says whether the host is stopping. */
  shutDown(terms: z.infer<typeof schemas.shutdownSchema>): boolean;
  admin: Admin;
}

export function routesFor(api: Api, control: HostControl): Route[] {
  const routes = publicRoutes(api);
  const describe = async () => (await import("./openapi.ts")).openApiDocument(routes, control.version);
  return [...routes, { name: "GET /v1/openapi.json", json: describe }, ...threadRoutes(api), ...hostRoutes(control)];
}

function publicRoutes(api: Api): Route[] {
  return [
    route({ name: "GET /v1/threads", input: schemas.filterSchema, json: ({ input }) => api.list(input) }),
    route({ name: "POST /v1/threads", input: schemas.newThreadSchema, json: ({ input }) => api.create(input) }),
    route({ name: "GET /v1/threads/{id}", json: ({ thread }) => api.view(thread) }),
    route({
      name: "DELETE /v1/threads/{id}",
      input: schemas.removalSchema,
      json: ({ thread, input, signal }) => api.remove(thread, input, signal),
    }),
    route({
      name: "POST /v1/threads/{id}/commands",
      input: schemas.commandSchema,
      json: ({ thread, input, raw, signal }) =>
        api.command(thread, input, validate(schemas.optionalEnvironment, raw).env, signal),
    }),
    route({
      name: "GET /v1/threads/{id}/events",
      input: schemas.subscriptionSchema,
      async *frames({ thread, input, request, signal }) {
        const lastId = request.headers["last-event-id"];
        const { after } = lastId ? validate(schemas.subscriptionSchema, { after: lastId }) : input;
        yield* api.subscribe(thread, { ...input, after, signal });
      },
    }),
    route({
      name: "GET /v1/threads/{id}/log",
      input: schemas.pageSchema,
      async json({ thread, input: { after, limit } }) {
        for await (const updates of api.subscribe(thread, { after, follow: false })) {
          if (updates.length > 0) return updates.filter(isEvent).slice(0, limit);
        }
        return [];
      },
    }),
    route({ name: "GET /v1/threads/{id}/queue", json: ({ thread }) => api.queue(thread) }),
    route({ name: "GET /v1/threads/{id}/turns", json: ({ thread }) => api.turns(thread) }),
    route({
      name: "GET /v1/threads/{id}/changes",
      input: schemas.changesSchema,
      json: ({ thread, input }) => api.changes(thread, input),
    }),
    route({
      name: "GET /v1/threads/{id}/patch",
      input: schemas.patchSchema,
      type: "text/plain",
      bytes: ({ thread, input }) => api.patch(thread, input),
    }),
    route({
      name: "POST /v1/threads/{id}/forks",
      input: schemas.forkSchema,
      json: ({ thread, input }) => api.fork(thread, input),
    }),
    route({ name: "GET /v1/search", input: schemas.searchSchema, json: ({ input }) => api.search(input) }),
    route({ name: "GET /v1/trash", json: () => api.trash() }),
    route({
      name: "POST /v1/trash/restores",
      input: schemas.trashRestoringSchema,
      json: ({ input }) => api.restoreFromTrash(input),
    }),
    route({ name: "POST /v1/gc", input: schemas.gcSchema, json: ({ input }) => api.gc(input) }),
  ];
}

function threadRoutes(api: Api): Route[] {
  return [
    route({
      name: "POST /internal/threads/{id}/environment",
      input: schemas.environmentSchema,
      json: ({ thread, input }) => api.offerEnvironment(thread, input.env),
    }),
    route({
      name: "POST /internal/threads/{id}/mcp-servers",
      input: schemas.mcpServersSchema,
      json: ({ thread, input }) => api.offerMcpServers(thread, input.servers),
    }),
    route({
      name: "GET /internal/threads/{id}/export",
      type: "application/jsonl",
      bytes: ({ thread }) => api.export(thread),
    }),
    route({
      name: "POST /internal/restores",
      input: schemas.restoringSchema,
      takesBytes: true,
      json: ({ request, input }) =>
        api.restore(request.iterator({ destroyOnReturn: false }), input).finally(() => request.resume()),
    }),
    route({
      name: "POST /internal/conversations",
      input: schemas.conversationQuerySchema,
      json: ({ input }) => api.conversations(input),
    }),
    route({ name: "POST /internal/imports", input: schemas.importSchema, json: ({ input }) => api.import(input) }),
    route({ name: "POST /internal/agents", input: schemas.agentQuerySchema, json: ({ input }) => api.agents(input) }),
    route({ name: "GET /internal/usage", input: schemas.usageSchema, json: ({ input }) => api.usage(input) }),
    route({ name: "GET /internal/folders", input: schemas.folderSchema, json: ({ input }) => api.folders(input.path) }),
    route({
      name: "GET /internal/watch",
      async *frames({ signal }) {
        for await (const changes of api.watch(signal)) yield [{ changes }];
      },
    }),
  ];
}

function hostRoutes({ status, shutDown, admin }: HostControl): Route[] {
  const { doctor, project, trust, approvals, openWeb, createToken, revokeTokens } = schemas.adminSchemas;
  const action = <Input>(name: keyof Admin, input: z.ZodType<Input>, act: (input: Input) => Promise<unknown>) =>
    route({ name: `POST /internal/admin/${name}`, input, json: (call) => act(call.input) });
  return [
    route({ name: "GET /internal/host", json: status }),
    route({
      name: "POST /internal/host/stop",
      input: schemas.shutdownSchema,
      json: async ({ input }) => ({ stopping: shutDown(input) }),
    }),
    action("doctor", doctor, admin.doctor),
    action("reviewTrust", project, admin.reviewTrust),
    action("trust", trust, admin.trust),
    action("revokeTrust", project, admin.revokeTrust),
    action("approvals", approvals, admin.approvals),
    action("openWeb", openWeb, admin.openWeb),
    action("closeWeb", z.object({}), admin.closeWeb),
    action("createToken", createToken, admin.createToken),
    action("tokens", z.object({}), admin.tokens),
    action("revokeTokens", revokeTokens, admin.revokeTokens),
  ];
}
