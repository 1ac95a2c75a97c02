// Asks the person to trust a project's settings. Threads do not wait for the answer: they run without those settings.

import { useQuery } from "@tanstack/react-query";
import { ShieldAlert, X } from "lucide-react";
import { useState } from "react";
import { isWorthOffering, type TrustReview } from "../../../thread/view/trust.ts";
import { asOneLine, shownItems, TRUST_WARNING, untrustedNote } from "../../trust-words.ts";
import { api, showToast } from "../state/host.ts";
import { queryClient, refetch } from "../state/query.ts";
import { persistentStore, useStore } from "../state/store.ts";
import { Button, IconButton, Scroller } from "./controls.tsx";
import { Form } from "./form.tsx";

const REMEMBERED_DISMISSALS = 100;

/** The fingerprints of the untrusted settings whose notice the person has closed. */
const dismissed = persistentStore<string[]>("dismissed trust", []);

interface NoticeProps {
  cwd: string;
  agent?: string;
  /** The id of the last finished turn. When it changes, the settings are checked again, since a turn can edit them. */
  turn?: string;
  canDismiss?: boolean;
}

export function TrustNotice({ cwd, agent, turn, canDismiss }: NoticeProps) {
  const { data } = useQuery({
    queryKey: ["settings", "trust", cwd, turn],
    queryFn: async () => ({ cwd, review: await api.admin("reviewTrust", { cwd }) }),
  });
  const closed = useStore(dismissed);
  // The dialog shows the settings as they were when it opened, so a refetch cannot change what is being trusted.
  const [opened, open] = useState<TrustReview>();
  if (opened) return <TrustDialog cwd={cwd} review={opened} onChange={open} />;
  const review = data?.cwd === cwd ? data.review : undefined;
  if (!review || !isWorthOffering(review, agent) || (canDismiss && closed.includes(review.fingerprint))) return null;
  const dismiss = () => dismissed.set([...closed, review.fingerprint].slice(-REMEMBERED_DISMISSALS));
  return (
    <div className="row caution trust-notice">
      <ShieldAlert aria-hidden />
      <p>{untrustedNote(review)}</p>
      <Button onClick={() => open(review)}>Review</Button>
      {canDismiss && <IconButton icon={X} label="Work without them" onClick={dismiss} />}
    </div>
  );
}

interface DialogProps {
  cwd: string;
  review: TrustReview;
  /** Replaces the settings that the dialog shows. Passing undefined closes the dialog. */
  onChange(review: TrustReview | undefined): void;
}

function TrustDialog({ cwd, review, onChange }: DialogProps) {
  const grant = async (signal: AbortSignal) => {
    try {
      await api.admin("trust", { cwd, fingerprint: review.fingerprint }, signal);
      // The notice's old answer is dropped at once. It would otherwise ask again until the new one arrives.
      queryClient.setQueriesData({ queryKey: ["settings", "trust", cwd] }, null);
      showToast("These settings now apply, until they change.");
    } catch (error) {
      // The settings may have changed. The dialog then shows the new ones beside the error.
      if (!signal.aborted) onChange(await api.admin("reviewTrust", { cwd }, signal));
      throw error;
    } finally {
      void refetch("settings");
    }
  };
  return (
    <Form title="Trust these settings?" verb="Trust" act={grant} onClose={() => onChange(undefined)}>
      <p>
        What the settings in <code>{asOneLine(review.root)}</code> would allow:
      </p>
      <Scroller label="Settings" className="card trust-items">
        {shownItems(review).map(({ name, status, allows, text }) => (
          <section key={name}>
            <h3>
              <code>{name}</code> <span className="faint">{status}</span>
            </h3>
            <ul>
              {[...new Set(allows)].map((sentence) => (
                <li key={sentence}>{sentence}</li>
              ))}
            </ul>
            {text && (
              <details>
                <summary>Its text</summary>
                <pre>{text}</pre>
              </details>
            )}
          </section>
        ))}
      </Scroller>
      <p className="caution">{TRUST_WARNING}</p>
    </Form>
  );
}
