// Checks an event that comes from a file. Building the schemas takes time, so the host loads this file only on use.
import type * as z from "zod";
import { EventBody, EventHeader, type ThreadEvent } from "../../thread/schemas/events.ts";
import { name } from "../../thread/schemas/fields.ts";

const AnyEvent = EventHeader.extend({ type: name });

/** The record is not replaced by a parsed copy, so its fields keep their order, and a later version's fields stay. */
export function assertEvent(record: unknown, refusal: (cause: string) => Error): asserts record is ThreadEvent {
  const describe = ({ issues: [issue] }: z.ZodError) =>
    `has a wrong "${issue?.path.join(".")}" (${issue?.message.replace(/^Invalid \w+: /, "")})`;
  const header = AnyEvent.safeParse(record);
  if (header.error) throw refusal(`the event ${describe(header.error)}`);
  const { type } = header.data;
  const { error } = EventBody.safeParse(record);
  if (error?.issues[0]?.path[0] === "type")
    throw refusal(`the type "${type}" is unknown. The file may be from a newer Tiller`);
  if (error) throw refusal(`the ${type} event ${describe(error)}`);
}
