export type Environment = Readonly<Record<string, string | undefined>>;

/** This variable marks each process that Tiller starts. Its value is `home.host.thread.command.` */
export const MARK_VARIABLE = "TILLER_MARK";

export function withoutMark(env: Environment): Environment {
  const { [MARK_VARIABLE]: _, ...rest } = env;
  return rest;
}

/** Replaces a leading `~`. Without `home`, the path is returned unchanged. */
export function expandHome(path: string, home = "~"): string {
  return path.replace(/^~(?=\/|$)/, () => home);
}
