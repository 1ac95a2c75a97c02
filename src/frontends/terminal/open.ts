// Starts and ends the terminal interface.
import { ProcessTerminal, setCapabilities, TuiMainScreen } from "@earendil-works/pi-tui";
import { Failure } from "../../base/failure.ts";
import type { Target } from "../../thread/events.ts";
import { shortId } from "../../thread/state.ts";
import { recordVisit, threadToReopen } from "../cli/continue.ts";
import { complain, tell } from "../cli/display/output.ts";
import { EXIT } from "../cli/exit.ts";
import { folderOf } from "../cli/folders.ts";
import type { Ports } from "../cli/ports.ts";
import { targetOf, type WorktreeFlags, worktreeOf } from "../cli/sending.ts";
import { InputHistory } from "./history.ts";
import { Screen } from "./screen.ts";
import { type HostLink, ThreadSession } from "./thread-session.ts";
import { offerTrust, pendingReview } from "./trust.ts";
import { welcome } from "./welcome.ts";

export interface TerminalOptions extends Target, WorktreeFlags {
  thread?: string;
  continue?: boolean;
  cwd?: string;
}

/** A stream is drawn at most this often, so that there is time between draws to handle keys. */
const DRAW_MS = 30;
const LAST_MESSAGES_MS = 3000;

/** Runs the interface, and then exits the process, which unfinished requests to the host would keep alive. */
export async function openTerminal(ports: Ports, options: TerminalOptions): Promise<never> {
  if (!process.stdin.isTTY || !process.stdout.isTTY)
    throw new Failure("usage", "The interface needs a terminal. Without one, use: tiller run TEXT");
  // Links show their address, and nothing that an agent writes is drawn as an image.
  setCapabilities({ images: null, trueColor: false, hyperlinks: false });
  const tui = new TuiMainScreen(new ProcessTerminal());
  let screen: Screen | undefined;
  let isDue = false;
  const onChange = () => {
    if (isDue) return;
    isDue = true;
    setTimeout(() => {
      isDue = false;
      tui.requestRender();
    }, DRAW_MS);
  };
  const setAway = (isAway: boolean) => () => {
    if (screen === undefined || screen.isHostAway === isAway) return;
    screen.isHostAway = isAway;
    onChange();
  };
  const api = await ports.connect({ onAway: setAway(true), onReached: setAway(false) });
  const history = new InputHistory(ports);
  const link: HostLink = {
    api,
    newKey: ports.newKey,
    onChange,
    onVisit: (thread) => recordVisit(ports, thread, "interface"),
    onAccepted: (text, thread) => history.add(text, thread),
  };
  const session = await openSession(ports, link, options);
  const isFirstRun = !session.id && !options.agent && !options.model && (await api.list({ limit: 1 })).length === 0;
  // Untrusted settings are looked up before any key is read, so that the question about them cannot interrupt typing.
  const review = await pendingReview(api, session);

  const opened = new Screen(tui, ports, link, session, history);
  screen = opened;
  for (const signal of ["SIGTERM", "SIGHUP", "SIGINT"]) process.on(signal, () => opened.quit());
  tui.start();
  const settingsFile = ports.isRemote() ? undefined : ports.pathInHome("config.json");
  const greet = async () => {
    if (review) await opened.attempt(() => offerTrust(opened, review, ports));
    if (!isFirstRun) return undefined;
    return opened.attempt(() => welcome(opened, settingsFile), "Looking for models and agents…");
  };
  const ending = await Promise.race([opened.closed, greet().then(async (given) => given ?? opened.closed)]);

  opened.quit();
  tui.clear();
  tui.addChild(opened.scrollback);
  tui.renderNow();
  tui.terminal.setTitle("");
  tui.stop();
  await finishSession(ports, opened.session);
  await history.saved;
  process.exit(ending === "demo" && !(await ports.demo()) ? EXIT.failed : EXIT.done);
}

async function openSession(ports: Ports, link: HostLink, options: TerminalOptions): Promise<ThreadSession> {
  const target = targetOf(options);
  const thread = options.thread ?? (options.continue ? await threadToReopen(ports, link.api, options) : undefined);
  if (thread === undefined)
    return new ThreadSession(link, { cwd: folderOf(ports, options.cwd), ...target, ...worktreeOf(options) });
  const session = await ThreadSession.open(link, thread);
  if (Object.values(target).some(Boolean)) await session.choose(target);
  return session;
}

async function finishSession(ports: Ports, session: ThreadSession): Promise<void> {
  const wasSending = session.sending.size > 0;
  await Promise.race([session.delivered, new Promise((resolve) => setTimeout(resolve, LAST_MESSAGES_MS))]);
  session.leave();
  for (const text of session.sending.values()) {
    const path = await ports.keepUnsent(text);
    complain(`A message got no receipt${path ? `, and is kept in ${path}` : `:\n${text}`}`);
  }
  if (session.id === undefined) return;
  const state = {
    idle: wasSending ? "The work goes on. " : "",
    running: "The work goes on. ",
    waiting: "The thread waits for you. ",
  };
  tell(`${state[session.view.activity]}To come back, run: tiller open ${shortId(session.id)}`);
}
