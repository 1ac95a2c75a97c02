// What can be done to a home with no host: looking it over, and its trust and approvals. A host offers the same.
import type { Admin } from "../api/admin.ts";
import { forget, rememberedRules } from "../config/approvals.ts";
import type { Home } from "../config/home.ts";
import { grantTrust, reviewTrust, revokeTrust } from "../config/trust.ts";
import { examine } from "../host/doctor/examine.ts";
import { realFiles } from "../system/files.ts";

export function homeAdmin(home: Home): Pick<Admin, "doctor" | "trust" | "approvals"> {
  return {
    doctor: ({ env }) => examine(home, env ?? process.env),
    async trust({ cwd, isTrusted }) {
      const { root, fingerprint, items } = await reviewTrust(realFiles, home, cwd);
      await (isTrusted ? grantTrust(realFiles, home, cwd, fingerprint) : revokeTrust(realFiles, home, cwd));
      return { path: items[0]?.path ?? root, text: items.map(({ text }) => text).join("\n") };
    },
    async approvals({ cwd, forget: rule }) {
      if (rule !== undefined) await forget(realFiles, home, cwd, rule === true ? undefined : rule);
      return rememberedRules(realFiles, home, cwd);
    },
  };
}
