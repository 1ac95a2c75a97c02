import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { resendAll } from "./state/outbox.ts";
import { finishSignIn } from "./state/secret.ts";
import { followThreads } from "./state/threads.ts";

finishSignIn();
followThreads();
resendAll();
const root = document.getElementById("root");
if (root) createRoot(root).render(<App />);
