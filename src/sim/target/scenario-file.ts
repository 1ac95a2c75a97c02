import { readFileSync } from "node:fs";
import * as z from "zod";
import { decodeText } from "../../system/text.ts";
import { Failure, messageOf } from "../../thread/failure.ts";
import { type TargetScenario, targetScenarioSchema } from "./recipe.ts";

export function readTargetScenario(path: string): TargetScenario {
  try {
    return targetScenarioSchema.parse(JSON.parse(decodeText(readFileSync(path))));
  } catch (error) {
    if (!(error instanceof z.ZodError))
      throw new Failure("usage", `${path} cannot be read as JSON: ${messageOf(error)}`);
    const [issue] = error.issues;
    throw new Failure(
      "usage",
      `${path} is not a scenario. At ${z.core.toDotPath(issue?.path ?? []) || "the top"}: ${issue?.message}.`,
    );
  }
}
