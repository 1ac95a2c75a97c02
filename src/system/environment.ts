export type Environment = Readonly<Record<string, string | undefined>>;

/** Its value is `home.host.thread.command.`, so each prefix names a wider family. */
export const MARK_VARIABLE = "TILLER_MARK";

export function withoutMark(env: Environment): Environment {
  const { [MARK_VARIABLE]: _, ...rest } = env;
  return rest;
}
