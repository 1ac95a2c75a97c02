// Several parts of the settings share these schemas.
import * as z from "zod";

export const withoutNul = z.string().regex(/^[^\0]*$/, "expected no NUL character");
export const seconds = z.number().positive();
export const variable = z
  .string()
  .regex(/^[A-Za-z_]\w{0,63}$/, "expected the name of an environment variable, not the key itself");
