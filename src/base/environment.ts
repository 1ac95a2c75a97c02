export type Environment = Readonly<Record<string, string | undefined>>;

/** Its value is `home.host.thread.command.`, so each prefix names a wider family. */
export const MARK_VARIABLE = "TILLER_MARK";

export function withoutMark(env: Environment): Environment {
  const { [MARK_VARIABLE]: _, ...rest } = env;
  return rest;
}

/** With no `home`, the path stays as it is. */
export function expandHome(path: string, home = "~"): string {
  return path.replace(/^~(?=\/|$)/, () => home);
}
