// The types of the log. Each is inferred from its schema in schemas/, and importing it from here loads no zod.

export * from "./choices.ts";
export type * from "./schemas/calls.ts";
export type * from "./schemas/events.ts";
export type * from "./schemas/shared.ts";
