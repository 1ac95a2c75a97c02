// Reads the time at which a limit resets from the many ways in which providers and agents state it.
const DAY_MS = 86_400_000;
/** Each key is the start of a unit's name. A longer key must come before a shorter one that it begins with. */
const UNIT_MS: Record<string, number> = {
  ms: 1,
  mil: 1,
  mo: 30 * DAY_MS,
  w: 7 * DAY_MS,
  d: DAY_MS,
  h: 3_600_000,
  m: 60_000,
  s: 1000,
};
const PART = `([\\d.]+) ?(${Object.keys(UNIT_MS).join("|")})`;
const DURATION = new RegExp(`(?:resets?|retry|try again) (?:in|after) (?:about |~)?((?:${PART}[a-z]*[ ,]*)+)`, "i");
const CLOCK_TIME = /try again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M/;

export function resetIn(words: string, now: number): number | undefined {
  const [, inSeconds, number] = /resets_(?:at|(in_seconds))\\?": ?(\d+)/.exec(words) ?? [];
  if (number) return Number(number) * 1000 + (inSeconds ? now : 0);
  const parts = DURATION.exec(words)?.[1]?.toLowerCase().matchAll(new RegExp(PART, "g"));
  const time = parts?.reduce((sum, [, count, unit = ""]) => sum + Math.ceil(Number(count) * (UNIT_MS[unit] ?? 0)), now);
  if (parts) return time || undefined;

  const [, month, day, year, hour, minute, half] = CLOCK_TIME.exec(words) ?? [];
  if (hour === undefined) return undefined;
  // The message gives local time without seconds, so it is rounded up to the next minute.
  const date = new Date(month ? Date.parse(`${month} ${day} ${year}`) : now);
  return date.setHours((Number(hour) % 12) + (half === "P" ? 12 : 0), Number(minute) + 1, 0, 0) || undefined;
}
