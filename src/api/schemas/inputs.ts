// The table's `input` functions build their schemas from these parts. Only the host loads this file.
import * as z from "zod";
import { absolutePath, ClientCommand, EXPECTED_SEQ, id, target, withoutNul } from "../../thread/schemas/commands.ts";

const env = z.record(withoutNul, withoutNul);

export const inputs = {
  z,
  id,
  withoutNul,
  absolutePath,
  env,
  command: ClientCommand,
  /** A query string holds only text, so a number or a boolean in it must be converted. */
  queryInt: z.coerce.number().int(),
  queryFlag: z.stringbool().optional(),
  EXPECTED_SEQ,
  /** A new thread and a fork both take these fields. */
  threadOptions: target.extend({
    /** A repeated key returns the first thread again. */
    key: id,
    /** The thread works in a new git worktree, which begins at `base` or else at HEAD. */
    worktree: z.object({ base: withoutNul.min(1).max(1000).optional() }).optional(),
    /** The host uses this environment only to find and run git. */
    env: env.optional(),
  }),
};
