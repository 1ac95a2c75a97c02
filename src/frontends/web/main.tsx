import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { resendAll } from "./state/outbox.ts";
import { followThreads } from "./state/threads.ts";

followThreads();
resendAll();
const root = document.getElementById("root");
if (root) createRoot(root).render(<App />);
