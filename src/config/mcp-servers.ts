import * as z from "zod";

export const mcpServerEntry = z.object({ command: z.string().optional(), url: z.string().optional() });
