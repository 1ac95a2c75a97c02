import { PanelLeft } from "lucide-react";
import type { ReactNode } from "react";
import { ValueStore } from "../state/store.ts";
import { IconButton } from "./controls.tsx";

/** On a phone, the list of threads covers the page while it is open. */
export const isListOpen = new ValueStore(false);

export function PageHeader({
  title,
  subtitle,
  children,
}: {
  title: string;
  subtitle?: ReactNode;
  children?: ReactNode;
}) {
  return (
    <header className="page-header">
      <IconButton icon={PanelLeft} label="Threads" className="phone-only" onClick={() => isListOpen.set(true)} />
      <div className="titles">
        <h1>{title}</h1>
        {subtitle && <p>{subtitle}</p>}
      </div>
      {children}
    </header>
  );
}
