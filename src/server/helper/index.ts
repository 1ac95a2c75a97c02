// The entry point of a helper process, which runs one computation for a host. See `system/processes/offload.ts`.
import { CHECK_DATABASE } from "../../store/integrity.ts";
import { answerRequest } from "../../system/processes/offload.ts";
import { DIFF_FILES } from "../../tools/changes/diff.ts";
import { REPLACE_TEXT } from "../../tools/files/edit.ts";
import { SCALE_IMAGE } from "../../tools/images/scale.ts";
import { APPLY_HUNKS } from "../../tools/patch/hunks.ts";

export function serveAsHelper(): Promise<void> {
  return answerRequest([APPLY_HUNKS, CHECK_DATABASE, DIFF_FILES, REPLACE_TEXT, SCALE_IMAGE]);
}
