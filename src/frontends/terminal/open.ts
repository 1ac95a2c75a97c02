// `tiller`, in a terminal.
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
import { DECLINED_FILE, offerTrust, pendingReview } from "./trust.ts";
import { welcome } from "./welcome.ts";

export interface TerminalOptions extends Target, WorktreeFlags {
  thread?: string;
  continue?: boolean;
  cwd?: string;
}

/** However fast a stream is, it is drawn this often, and the time between belongs to the keyboard. */
const DRAW_MS = 30;
const LAST_MESSAGES_MS = 3000;

/** Ends the process, since requests that nobody waits for any more would keep it alive. */
export async function openTerminal(ports: Ports, options: TerminalOptions): Promise<never> {
  if (!process.stdin.isTTY || !process.stdout.isTTY)
    throw new Failure("usage", "The interface needs a terminal. Without one, use: tiller run TEXT");
  // A link shows where it leads, and nothing that an agent writes is taken for a picture.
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
  const seat = await seatFor(ports, link, options);
  const isFirstRun = !seat.id && !options.agent && !options.model && (await api.list({ limit: 1 })).length === 0;
  // It is known before the first key is read, so that the question cannot appear in the middle of a draft.
  const review = await pendingReview(api, seat);

  const shown = new Screen(tui, ports, link, seat, history);
  screen = shown;
  for (const signal of ["SIGTERM", "SIGHUP", "SIGINT"]) process.on(signal, () => shown.quit());
  tui.start();
  const settingsFile = ports.isRemote() ? undefined : ports.pathInHome("config.json");
  const greet = async () => {
    if (review) await shown.attempt(() => offerTrust(shown, review, ports.pathInHome(DECLINED_FILE)));
    return isFirstRun ? shown.attempt(() => welcome(shown, settingsFile), "Looking for models and agents…") : undefined;
  };
  const ending = await Promise.race([shown.closed, greet().then(async (given) => given ?? shown.closed)]);

  shown.quit();
  tui.clear();
  tui.addChild(shown.lastLook());
  tui.renderNow();
  tui.terminal.setTitle("");
  tui.stop();
  await sayGoodbye(ports, shown.seat);
  await history.saved;
  process.exit(ending === "demo" && !(await ports.demo()) ? EXIT.failed : EXIT.done);
}

async function seatFor(ports: Ports, link: HostLink, options: TerminalOptions): Promise<ThreadSession> {
  const target = targetOf(options);
  const thread = options.thread ?? (options.continue ? await threadToReopen(ports, link.api, options) : undefined);
  if (thread === undefined)
    return new ThreadSession(link, { cwd: folderOf(ports, options.cwd), ...target, ...worktreeOf(options) });
  const seat = await ThreadSession.at(link, thread);
  if (Object.values(target).some(Boolean)) await seat.choose(target);
  return seat;
}

async function sayGoodbye(ports: Ports, seat: ThreadSession): Promise<void> {
  const wasSending = seat.sending.size > 0;
  await Promise.race([seat.delivered, new Promise((resolve) => setTimeout(resolve, LAST_MESSAGES_MS))]);
  seat.leave();
  for (const text of seat.sending.values()) {
    const path = await ports.keepUnsent(text);
    complain(`A message got no receipt${path ? `, and is kept in ${path}` : `:\n${text}`}`);
  }
  if (seat.id === undefined) return;
  const state = {
    idle: wasSending ? "The work goes on. " : "",
    running: "The work goes on. ",
    waiting: "The thread waits for you. ",
  };
  tell(`${state[seat.view.activity]}To come back, run: tiller open ${shortId(seat.id)}`);
}
