import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { resendAll } from "./state/outbox.ts";
import { queryClient } from "./state/query.ts";
import { finishSignIn } from "./state/secret.ts";
import { keepSocketOpen } from "./state/socket.ts";
import { followThreads } from "./state/threads.ts";

finishSignIn();
void keepSocketOpen();
followThreads();
resendAll();
const root = document.getElementById("root");
if (root) {
  createRoot(root).render(
    <QueryClientProvider client={queryClient}>
      <App />
    </QueryClientProvider>,
  );
}
