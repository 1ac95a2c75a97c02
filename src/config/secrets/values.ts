// Finds the secrets in a variable's value. Ordinary text must never match, since it would be hidden everywhere.

/** Matches a variable's name that clearly marks its value as a secret. */
const SECRET_NAME =
  /(TOKEN|PASSWORD|PASSWD|PASSPHRASE|SECRET|(SECRET|ACCESS|PRIVATE|MASTER)_?KEY|(^|_)(PASS|PAT)|_PWD)$/i;
/** Matches a name that a plain setting may have too, like SORT_KEY. The value is a secret only if it looks random. */
const DOUBTFUL_NAME = /(^|_)(SECRETS?|CREDENTIALS?|TOKENS?|PASSWORD|KEYS?|AUTH|COOKIE|WEBHOOK)(_|$)|^(BW|OP)_SESSION/i;
const PUBLIC_NAME = /(^|_)(PUBLIC|PUBLISHABLE)(_|$)|_(NAME|FILE|PATH|DIR|ARN)$/i;

/** Matches a value that is too short to hide by itself, a word or two, or a number. */
const ORDINARY = /^(.{0,7}|[a-z_. -]{0,12}|\d{0,11})$/i;
const STOCK_PASSWORD = /^(postgres|mysql|redis|root|admin|guest|user|dev|test|pass|password|secret|example|changeme)$/i;
const REFERENCE = /^(\$\{?\w+\}?|<.*>|\[hidden \w+\]|[*x]+)$/;
const FILE_NAME = /^[\w./-]+\.(json|pem|key|crt|p12|txt|ya?ml|env)$/i;
const ADDRESS = /^[a-z][\w+.-]*:\/\//i;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;

const USER_IN_ADDRESS = /:\/\/([^\s/:@]*)(?::([^\s/]+))?@/g;
/** Matches a secret in a URL's query or in a connection string. */
const PARAMETER = /(?:^|[?&;\s])(?:password|pwd|(?:access_)?token|(?:client_)?secret|api_?key|accountkey)=([^\s&;]+)/gi;

export interface SecretValue {
  text: string;
  /** If set, `text` is hidden only between these two strings, since it could also be an ordinary word. */
  between?: [before: string, after: string];
}

export function secretsIn(name: string, value: string): SecretValue[] {
  const parts = value.includes("@") || value.includes("=") ? secretParts(value) : [];
  return parts.length === 0 && isSecret(name, value) ? [{ text: value }] : parts;
}

function isSecret(name: string, value: string): boolean {
  const isNamed = SECRET_NAME.test(name);
  if (!isNamed && (!DOUBTFUL_NAME.test(name) || PUBLIC_NAME.test(name))) return false;
  return isDistinctive(value) && ((isNamed && !ADDRESS.test(value)) || looksRandom(value));
}

function secretParts(value: string): SecretValue[] {
  const logins = [...value.matchAll(USER_IN_ADDRESS)].flatMap(([, user = "", password]): SecretValue[] => {
    // A git hosting service accepts a token in place of the user's name.
    const token = looksRandom(user) ? [{ text: user }] : [];
    if (!password || password === user || STOCK_PASSWORD.test(password) || REFERENCE.test(password)) return token;
    if (!isDistinctive(password)) return [...token, { text: password, between: [`://${user}:`, "@"] }];
    const decoded = [decode(password)].filter(isDistinctive);
    return [...token, ...[password, ...decoded].map((text) => ({ text }))];
  });
  const parameters = [...value.matchAll(PARAMETER)].map(([, text = ""]) => text).filter(isDistinctive);
  return [...logins, ...parameters.map((text) => ({ text }))];
}

function isDistinctive(value: string): boolean {
  return !ORDINARY.test(value) && !REFERENCE.test(value) && !isPath(value);
}

/** Tells whether a value is a path. A base64 key may begin with a slash too, but has far more capital letters. */
function isPath(value: string): boolean {
  const isBase64 = /^[A-Za-z\d+/]{32,}=*$/.test(value) && value.replace(/[^A-Z]/g, "").length > value.length / 5;
  return FILE_NAME.test(value) || (/^(~|\.{0,2})\//.test(value) && !isBase64);
}

function looksRandom(value: string): boolean {
  const runs = value.match(/[A-Za-z\d+]{16,}/g) ?? [];
  const isMixed = (run: string) => (/\d/.test(run) && /[A-Za-z]/.test(run)) || /([A-Z]{2}[a-z].*){2}/.test(run);
  return UUID.test(value) || runs.some(isMixed);
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
