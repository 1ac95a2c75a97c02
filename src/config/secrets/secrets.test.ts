import { expect, test } from "vitest";
import { DEFAULT_SETTINGS, settingsSchema } from "../schema.ts";
import { Secrets, withoutSecrets } from "./secrets.ts";

function knowing(env, settings = DEFAULT_SETTINGS) {
  const secrets = new Secrets();
  secrets.learn(env, settings);
  return secrets;
}

test.each([
  ["GITHUB_TOKEN", "ghp_madeUp0123456789"],
  ["NPM_TOKEN", "npm_made_up_token"],
  ["npm_config__authToken", "made-up-0123"],
  ["AWS_SECRET_ACCESS_KEY", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"],
  ["AWS_SECRET_ACCESS_KEY", "/JalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"],
  ["PGPASSWORD", "p@ss=w0rd!"],
  ["DB_PASS", "correct horse battery"],
  ["DEPLOY_PRIVATE_KEY", "-----BEGIN KEY-----\nbWFkZSB1cA==\n-----END KEY-----"],
  ["STRIPE_KEY", "sk_test_made0up1made2up3made"],
  ["SECRET_KEY_BASE", "0123456789abcdef0123456789abcdef"],
  ["VAULT_SECRET_ID", "841771dc-11c9-bbc7-bcac-6a3945a69cd9"],
  ["SLACK_WEBHOOK_URL", "https://hooks.example.com/services/T0/made0up1made2up3made"],
])("the value of %s is hidden: %j", (name, value) => {
  expect(knowing({ [name]: value }).hide(`${name}=${value}.`)).toBe(`${name}=[hidden ${name}].`);
});

test.each([
  ["postgres://app:s3cr3t-pw@db/app", "postgres://app:[hidden URL]@db/app", "s3cr3t-pw", "[hidden URL]"],
  ["redis://:a%2Fb%40c-123456@cache", "redis://:[hidden URL]@cache", "a/b@c-123456", "[hidden URL]"],
  ["mysql://app:p@ssw0rd-1@db/app", "mysql://app:[hidden URL]@db/app", "db/app", "db/app"],
  ["postgres://app:tiger@db/app", "postgres://app:[hidden URL]@db/app", "a tiger", "a tiger"],
  ["https://ghp_made0up1made2up3made@example.com/a", "https://[hidden URL]@example.com/a", "example", "example"],
  ["jdbc:mysql://db/a?user=b&password=s3cr3t-pw", "jdbc:mysql://db/a?user=b&password=[hidden URL]", "b", "b"],
  ["Server=db;Password=s3cr3t-pw;Pooling=true", "Server=db;Password=[hidden URL];Pooling=true", "true", "true"],
])("only the password in %s is hidden", (URL, hidden, other, otherHidden) => {
  expect(knowing({ URL }).hide([URL, other])).toEqual([hidden, otherHidden]);
});

test.each([
  ["USE_TOKEN", "true"],
  ["POSTGRES_PASSWORD", "postgres"],
  ["JWT_SECRET", "dev-secret"],
  ["MAX_TOKEN", "100000000"],
  ["EOS_TOKEN", "<|endoftext|>"],
  ["GOOGLE_APPLICATION_CREDENTIALS", "/Users/Me2/keys/project0123456789abcdef.json"],
  ["DB_PASSWORD", "/run/secrets/db_password_1"],
  ["SSH_PRIVATE_KEY", "~/.ssh/id_ed25519"],
  ["CLIENT_SECRET", "config/client_secret.json"],
  ["GITHUB_TOKEN", "op://vault/github/token"],
  ["SORT_KEY", "created_at_desc"],
  ["SECRET_NAME", "payments-production-2024"],
  ["NEXT_PUBLIC_STRIPE_KEY", "pk_test_made0up1made2up3made"],
  ["SSH_AUTH_SOCK", "/tmp/ssh-XXXXmade0up1made2up3/agent.1"],
  ["DATABASE_URL", "postgres://postgres:postgres@localhost/app"],
  ["DATABASE_URL", "postgres://app:password@localhost/app"],
  ["REMOTE", "ssh://git@example.com:22/a@b"],
  ["DB_PASSWORD", "shop-backend-2"],
])("%s=%s is no secret", (name, value) => {
  expect(knowing({ PWD: "/work/shop-backend-2", [name]: value }).hide(value)).toBe(value);
});

test("a stream holds back the longest end that could begin a secret", () => {
  const secrets = knowing({ A_TOKEN: "aab-0123456", URL: "x://me:tiger@db" });
  const texts = ["", "a", "aaab-", "aab-0123456", "at x://me:ti", "b"];
  expect(texts.map((text) => secrets.unsafeTail(text))).toEqual([0, 1, 4, 0, 8, 0]);
});

test("keepEnv passes a hidden token to the sandbox, and never a provider's key under another name", () => {
  const [token, key, proxy] = ["npm_madeUp0123456789", "sk-madeUp0123456789", "http://me:s3cr3t-pw@proxy"];
  const kept = { NPM_TOKEN: token, DATABASE_URL: "postgres://app:s3cr3t-pw@db", HTTPS_PROXY: proxy };
  const env = { ...kept, COPY: token, ALIAS_TOKEN: key, OPENAI_API_KEY: key };
  const keepEnv = ["NPM_TOKEN", "DATABASE_URL", "ALIAS_TOKEN"];
  const settings = settingsSchema.parse({ sandbox: { network: true, keepEnv } });
  const secrets = knowing(env, settings);
  expect(withoutSecrets(env, settings, (text) => secrets.hide(text))).toEqual(kept);
});
