// Stores the tokens and sign-in links for access over TCP. Only hashes are kept, so a database copy gives no access.
import type { TokenInfo } from "../../api/admin.ts";
import { Failure } from "../../base/failure.ts";
import type { Store } from "../../store/store.ts";
import type { Clock } from "../../system/clock.ts";
import { hashOf } from "../../system/hash.ts";
import { randomId } from "../../system/ids.ts";

const LINK_MINUTES = 10;
const MAX_TOKENS = 200;
const MAX_LINKS = 50;
/** Each sign-in adds a page secret, and a browser needs one for each port at which it reaches the host. */
const MAX_PAGE_SECRETS = 20;
/** Version 0.1 stored no `kind`, so its browser tokens are recognised by the names that it gave them. */
const BROWSER_NAME = /^(Firefox|Edge|Chrome|Safari|A browser)( on (iPhone|iPad|Android|Windows|Mac|Linux))?$/;

/**
 * A program's token is enough to use the API. A browser's token is a cookie, which the browser also sends to every
 * other server on the same host name. It is therefore valid only together with one of its page secrets.
 */
type Kind = "program" | "browser";
type Stored = TokenInfo & { hash: string; kind?: Kind; key?: string; secretHashes?: string[] };
type SignInLink = { hash: string; expiresAt: number };

export class Tokens {
  readonly #store: Store;
  readonly #clock: Clock;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  list(): TokenInfo[] {
    return this.#all().map(({ id, name, createdAt }) => ({ id, name, createdAt }));
  }

  /** A token cannot be shown twice. So a repeated `key` replaces the token whose reply was lost. */
  create(name: string, kind: Kind = "program", key?: string): TokenInfo & { token: string } {
    const all = this.#all().filter((stored) => key === undefined || stored.key !== key);
    if (all.length >= MAX_TOKENS) {
      const advice = "See them with: tiller token list";
      throw new Failure("conflict", `There are ${MAX_TOKENS} tokens, which is the limit. ${advice}`);
    }
    const token = `tiller_${randomSecret()}`;
    const info = { id: randomId().slice(0, 8), name, createdAt: this.#clock.now() };
    this.#store.saveMemo("tokens", [...all, { ...info, kind, key, hash: hashOf(token) }]);
    return { ...info, token };
  }

  /** Returns the token's id if the token is valid. Only hashes are compared, so the timing reveals nothing. */
  check(token: string, kind: Kind): string | undefined {
    const hash = hashOf(token);
    return this.#all().find((stored) => stored.hash === hash && kindOf(stored) === kind)?.id;
  }

  /** Makes a page secret for a browser's token. The page keeps it where only its own origin can read it. */
  addPageSecret(id: string): string {
    const added = randomSecret();
    const all = this.#all().map((stored) => {
      const secretHashes = [...(stored.secretHashes ?? []), hashOf(added)].slice(-MAX_PAGE_SECRETS);
      return stored.id === id ? { ...stored, secretHashes } : stored;
    });
    this.#store.saveMemo("tokens", all);
    return added;
  }

  hasPageSecret(id: string, given: string): boolean {
    return this.#all().some((stored) => stored.id === id && stored.secretHashes?.includes(hashOf(given)));
  }

  /** Revokes the token whose id begins with `prefix`. Without a prefix, revokes all tokens and unused sign-in links. */
  revoke(prefix?: string): TokenInfo[] {
    const revoked = this.list().filter(({ id }) => id.startsWith(prefix ?? ""));
    if (prefix !== undefined && revoked.length !== 1) {
      const which = revoked.length > 0 ? "Several tokens' ids begin" : "No token's id begins";
      throw new Failure("usage", `${which} with "${prefix}". See: tiller token list`);
    }
    const kept = this.#all().filter(({ id }) => !id.startsWith(prefix ?? ""));
    this.#store.saveMemo("tokens", kept);
    if (prefix === undefined) this.#store.saveMemo("links", []);
    return revoked;
  }

  /** Returns the code for a new sign-in link. */
  createSignInCode(): string {
    const code = randomSecret();
    const link = { hash: hashOf(code), expiresAt: this.#clock.now() + LINK_MINUTES * 60_000 };
    this.#store.saveMemo("links", [...this.#links(), link].slice(-MAX_LINKS));
    return code;
  }

  /** Uses up a sign-in code, which works only once. Returns whether the code was valid. */
  redeemSignInCode(code: string): boolean {
    const links = this.#links();
    const others = links.filter(({ hash }) => hash !== hashOf(code));
    if (others.length < links.length) this.#store.saveMemo("links", others);
    return others.length < links.length;
  }

  #all(): Stored[] {
    return this.#store.memo<Stored[]>("tokens") ?? [];
  }

  #links(): SignInLink[] {
    return (this.#store.memo<SignInLink[]>("links") ?? []).filter(({ expiresAt }) => expiresAt > this.#clock.now());
  }
}

function kindOf({ kind, name }: Stored): Kind {
  return kind ?? (BROWSER_NAME.test(name) ? "browser" : "program");
}

/** Returns 160 random bits as text. */
function randomSecret(): string {
  return randomId() + randomId();
}
