import { PanelLeft } from "lucide-react";
import type { PropsWithChildren, ReactNode } from "react";
import { ValueStore } from "../state/store.ts";
import { IconButton } from "./controls.tsx";

/** On a phone, the list of threads covers the page while it is open. */
export const isListOpen = new ValueStore(false);

export function PageHeader({ title, subtitle, children }: PropsWithChildren<{ title: string; subtitle?: ReactNode }>) {
  return (
    <header className="row page-header">
      <IconButton icon={PanelLeft} label="Threads" className="phone-only" onClick={() => isListOpen.set(true)} />
      <div className="titles">
        <h1 className="name">{title}</h1>
        {subtitle && <p className="name">{subtitle}</p>}
      </div>
      {children}
    </header>
  );
}
