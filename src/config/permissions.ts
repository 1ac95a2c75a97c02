import * as z from "zod";

export const permissionsSchema = z.strictObject({
  allow: z.array(z.string()).default([]),
  deny: z.array(z.string()).default([]),
});

export const sandboxSchema = z.strictObject({
  network: z.boolean().optional(),
  writable: z.array(z.string()).default([]),
});
