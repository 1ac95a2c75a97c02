// Who may reach the host over TCP. Only hashes are stored, so a copy of the database opens nothing.
import type { TokenInfo } from "../../api/admin.ts";
import { Failure } from "../../base/failure.ts";
import type { Store } from "../../store/store.ts";
import type { Clock } from "../../system/clock.ts";
import { hashOf } from "../../system/hash.ts";
import { randomId } from "../../system/ids.ts";

const LINK_MINUTES = 10;
const MAX_TOKENS = 200;
const MAX_LINKS = 50;
/** Each sign-in adds one, and a browser keeps one for each port at which it reaches the host. */
const MAX_PAGE_SECRETS = 20;
/** Version 0.1 stored no `kind`. It gave these names to the tokens that it put in cookies. */
const BROWSER_NAME = /^(Firefox|Edge|Chrome|Safari|A browser)( on (iPhone|iPad|Android|Windows|Mac|Linux))?$/;

/**
 * A program's token opens the API by itself. A browser's is a cookie, which every other server on the same host name
 * is sent too, so it opens the API only together with one of its page secrets.
 */
type Kind = "program" | "browser";
type Stored = TokenInfo & { hash: string; kind?: Kind; secretHashes?: string[] };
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

  create(name: string, kind: Kind = "program"): TokenInfo & { token: string } {
    const all = this.#all();
    if (all.length >= MAX_TOKENS) {
      throw new Failure(
        "conflict",
        `There are ${MAX_TOKENS} tokens, which is the limit. See them with: tiller token list`,
      );
    }
    const [token, info] = [`tiller_${secret()}`, { id: randomId().slice(0, 8), name, createdAt: this.#clock.now() }];
    this.#store.saveMemo("tokens", [...all, { ...info, kind, hash: hashOf(token) }]);
    return { ...info, token };
  }

  /** Its id, if it is good. Comparing hashes tells nothing by its timing. */
  check(token: string, kind: Kind): string | undefined {
    const hash = hashOf(token);
    return this.#all().find((stored) => stored.hash === hash && kindOf(stored) === kind)?.id;
  }

  /** Makes a secret for a browser's token, which the page keeps where only its own origin can read it. */
  addPageSecret(id: string): string {
    const added = secret();
    const extend = (stored: Stored): Stored => ({
      ...stored,
      secretHashes: [...(stored.secretHashes ?? []), hashOf(added)].slice(-MAX_PAGE_SECRETS),
    });
    this.#store.saveMemo(
      "tokens",
      this.#all().map((stored) => (stored.id === id ? extend(stored) : stored)),
    );
    return added;
  }

  hasPageSecret(id: string, given: string): boolean {
    return this.#all().some((stored) => stored.id === id && stored.secretHashes?.includes(hashOf(given)));
  }

  /** With no prefix, all of them, and every link that has not been used. */
  revoke(prefix?: string): TokenInfo[] {
    const revoked = this.list().filter(({ id }) => id.startsWith(prefix ?? ""));
    if (prefix !== undefined && revoked.length !== 1) {
      throw new Failure(
        "usage",
        `${revoked.length > 0 ? "Several tokens' ids begin" : "No token's id begins"} with "${prefix}". See: tiller token list`,
      );
    }
    this.#store.saveMemo(
      "tokens",
      this.#all().filter(({ id }) => !id.startsWith(prefix ?? "")),
    );
    if (prefix === undefined) this.#store.saveMemo("links", []);
    return revoked;
  }

  /** The code in a sign-in link. */
  invite(): string {
    const code = secret();
    const link = { hash: hashOf(code), expiresAt: this.#clock.now() + LINK_MINUTES * 60_000 };
    this.#store.saveMemo("links", [...this.#links(), link].slice(-MAX_LINKS));
    return code;
  }

  /** Says whether the code was good. It is not any more. */
  spend(code: string): boolean {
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

/** 160 random bits. */
function secret(): string {
  return randomId() + randomId();
}
