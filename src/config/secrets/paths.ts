// Lists the paths where a person's keys and logins are usually stored.
import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";

const IN_HOME = [
  // SSH, signing and password stores.
  ".ssh .gnupg .password-store .pki .netrc .authinfo .env .vault-token .local/share/keyrings .local/share/kwalletd",
  // Clouds and databases.
  ".aws .azure .boto .s3cfg .gsutil .kube .oci .aliyun .fly .wrangler .netlify .railway .cloudflared .databrickscfg",
  ".terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .local/share/com.vercel.cli",
  ".pgpass .pg_service.conf .my.cnf .mylogin.cnf .dbt/profiles.yml .snowflake .snowsql .kaggle .sentryclirc",
  // Registries and forges.
  ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .pypirc .gem/credentials .local/share/gem/credentials .bundle/config",
  ".cargo/credentials .cargo/credentials.toml .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties",
  ".composer/auth.json .hex/hex.config .docker/config.json .git-credentials .cache/git/credential .huggingface/token",
  ".cache/huggingface/token .cache/huggingface/stored_tokens",
  // Agents. Their conversations hold what they have read, so their whole folders count.
  ".claude .claude.json .claude.json.backup .codex .pi .qwen .gemini .local/share/opencode .tiller",
  ".cursor .copilot .continue .aider.conf.yml .ollama/id_ed25519",
  // Shells, whose history and start-up files often hold exported keys.
  ".bash_history .zsh_history .local/share/fish/fish_history .psql_history .mysql_history .python_history",
  ".bashrc .bash_profile .profile .zshrc .zshenv .zprofile",
  // Browsers and mail.
  ".mozilla .thunderbird .librewolf .var/app snap/firefox snap/chromium Library/Cookies Library/Keychains Library/Safari",
].flatMap((line) => line.split(" "));

/** Paths inside `~/.config`, and also inside `~/Library/Application Support` on macOS. */
const IN_CONFIG = [
  "gh hub glab-cli tea git/credentials gcloud doctl hcloud rclone op sops netlify configstore .wrangler stripe",
  "containers/auth.json helm/registry helm/repositories.yaml pypoetry/auth.toml composer/auth.json pnpm/rc fish",
  "opencode github-copilot goose Claude Cursor Code/User Slack Bitwarden 1Password",
  "google-chrome Google/Chrome chromium Chromium BraveSoftware microsoft-edge vivaldi opera mozilla Firefox Arc",
].flatMap((line) => line.split(" "));

/** Environment variables that give another location for one of the paths above. */
const VARIABLES = [
  "GNUPGHOME PASSWORD_STORE_DIR NETRC PGPASSFILE KUBECONFIG AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE",
  "AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG GOOGLE_APPLICATION_CREDENTIALS GH_CONFIG_DIR",
  "GLAB_CONFIG_DIR NPM_CONFIG_USERCONFIG REGISTRY_AUTH_FILE SOPS_AGE_KEY_FILE HISTFILE",
  "CLAUDE_CONFIG_DIR CODEX_HOME PI_CODING_AGENT_DIR QWEN_HOME",
].flatMap((line) => line.split(" "));

const IN_MOVED_FOLDERS = Object.entries({
  DOCKER_CONFIG: ["config.json"],
  CARGO_HOME: ["credentials", "credentials.toml"],
  HF_HOME: ["token", "stored_tokens"],
  XDG_DATA_HOME: ["opencode", "keyrings"],
  XDG_CONFIG_HOME: IN_CONFIG,
});

/** Returns the absolute paths at which secrets may be stored. They need not exist. */
export function secretPaths(env: Environment): string[] {
  const home = env.HOME || homedir();
  const configs = [".config", ...(process.platform === "darwin" ? ["Library/Application Support"] : [])];
  return [
    ...IN_HOME.map((name) => join(home, name)),
    ...configs.flatMap((folder) => IN_CONFIG.map((name) => join(home, folder, name))),
    ...VARIABLES.flatMap((name) => env[name]?.split(":") ?? []),
    ...IN_MOVED_FOLDERS.flatMap(([name, inside]) => inside.map((path) => (env[name] ? join(env[name], path) : ""))),
  ].filter((path) => path.startsWith("/") && !path.startsWith("/dev/"));
}
