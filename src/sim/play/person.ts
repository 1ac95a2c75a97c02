// The person's side of a scenario. They use only the one interface, so they play the same on any stage.

import { join } from "node:path";
import { messageOf, reasonOf } from "../../base/failure.ts";
import { sleep } from "../../system/clock.ts";
import type { Command, Replies } from "../../thread/commands.ts";
import type { Delivery, ThreadEvent } from "../../thread/events.ts";
import { isSameWorker } from "../../thread/rules/target.ts";
import { PID_FILE } from "../scenario/project.ts";
import type { Interaction, PlannedTurn, ScenarioMoment } from "../scenario/scenario.ts";
import type { ScenarioModel } from "./director.ts";
import type { Story } from "./story.ts";
import { Follower } from "./subscriber.ts";
import { type Stage, WORKERS } from "./testbed.ts";

export const CALM_MESSAGE = "Is everything in order?";

const APPROVE = { type: "approve" } as const;
const DENY = { type: "deny" } as const;
const ANSWER = { type: "answer", text: "The safe one" } as const;
const THINKING_MS = 10;
const MAX_FULL_DISK_ATTEMPTS = 20;
const MAX_PID_FILE_BYTES = 65_536;

export class Person {
  readonly #stage: Stage;
  readonly #story: Story;
  readonly #director: ScenarioModel;
  readonly #thread: string;
  readonly #screen: Follower;
  #keys = 0;
  #denies = false;

  constructor(stage: Stage, story: Story, director: ScenarioModel, thread: string) {
    this.#stage = stage;
    this.#story = story;
    this.#director = director;
    this.#thread = thread;
    this.#screen = new Follower(stage, story, thread, (event) => this.#react(event));
    director.onRequest = async ({ signal }) => {
      const view = await stage.api.view(thread);
      // On real sockets, the news that a request was dropped may still be on its way.
      if (view.state !== "idle" || !(await stage.comesTrue(() => signal.aborted))) story.duringRequests.push(view);
    };
  }

  async play(turn: PlannedTurn): Promise<void> {
    const { interaction } = turn;
    const [story, director] = [this.#story, this.#director];
    story.beginAct();
    this.#denies = interaction.kind === "deny";
    director.outage = interaction.kind === "provider-drop" ? { turn, step: interaction.step } : undefined;
    await this.#stage.arm(turn.fault);

    const done = Promise.withResolvers<void>();
    const moment =
      "moment" in interaction && interaction.moment && this.#momentOf(turn, interaction.moment, done.promise);
    await this.#send(turn.prompt, "steer", {
      mode: turn.mode,
      worker: turn.worker,
      twice: interaction.kind === "double-submit",
    });
    if (interaction.kind === "normal" || interaction.kind === "double-submit")
      story.fired("interactions", interaction.kind);
    if (moment && (await Promise.race([moment.then(() => true), this.#untilIdle().then(() => false)])))
      await this.#act(interaction);
    director.hold = undefined;
    done.resolve();
    await this.#rest();

    director.outage = undefined;
    if (turn.resume && this.#screen.state.last?.outcome !== "completed") await this.#resume();
    if (interaction.kind === "compact" && !moment) await this.#act(interaction).then(() => this.#rest());
    await this.#stage.arm();
  }

  /** With the faults over, everything must settle and a new message must work. */
  async calmDown(): Promise<void> {
    this.#story.isCalm = true;
    this.#story.beginAct();
    await this.#resume();
    await this.#send(CALM_MESSAGE, "steer");
    await this.#rest();
  }

  leave(): void {
    this.#screen.close();
  }

  async #momentOf(turn: PlannedTurn, moment: ScenarioMoment, acted: Promise<void>): Promise<void> {
    if ("heldStep" in moment) {
      return new Promise((reached) => {
        const whileHeld = () => {
          reached();
          return acted;
        };
        this.#director.hold = { turn, step: moment.heldStep, whileHeld };
      });
    }
    const seq = this.#screen.state.seq + moment.afterEvents;
    await this.#screen.until(() => this.#screen.state.seq > seq);
    if (this.#stage.isVirtual) await sleep(this.#stage.clock, moment.delayMs);
  }

  async #act(interaction: Interaction): Promise<void> {
    const story = this.#story;
    if ("texts" in interaction) {
      const delivery = interaction.kind === "queue" ? "queue" : "steer";
      for (const text of interaction.texts) {
        if ((await this.#send(text, delivery)) !== "started") story.fired("interactions", delivery);
      }
    }
    if (interaction.kind === "switch") {
      const { to, handoff } = interaction;
      story.tell("person", `switches to ${to}${handoff ? ", with a handoff" : ""}`);
      await this.#command({ type: "switch", key: this.#newKey(), target: WORKERS[to], handoff });
    } else if (interaction.kind === "compact") {
      await this.#send(interaction.text, "steer");
      story.fired("interactions", "compact");
    } else if (interaction.kind === "reconnect") {
      story.tell("person", "loses the connection, and reconnects");
      story.fired("interactions", "reconnect");
      this.#screen.reconnect();
    } else if (interaction.kind === "interrupt" && interaction.instead) {
      story.excuse("superseded");
      await this.#send(interaction.instead, "interrupt");
    } else if (interaction.kind === "interrupt") await this.#stop(interaction.clear);
  }

  #react(event: ThreadEvent): void {
    const story = this.#story;
    if (event.type === "turn.ended" && ["stopped", "superseded"].includes(event.reason?.code ?? ""))
      story.fired("interactions", "interrupt");
    if (event.type === "thread.switched" && event.cause === "person" && !isSameWorker(event.from, event.to))
      story.fired("interactions", "switch");
    if (event.type !== "request.opened") return;
    const given = this.#denies ? DENY : event.kind === "question" ? ANSWER : APPROVE;
    const answer = async () => {
      if (this.#stage.isVirtual) await sleep(this.#stage.clock, THINKING_MS);
      story.tell("person", `answers: ${given.type}`);
      await this.#command({ ...given, key: this.#newKey(), request: event.request });
      if (given !== ANSWER) story.fired("interactions", given.type);
    };
    // The request may have expired meanwhile.
    answer().catch((error) => reasonOf(error).code === "conflict" || story.hostFaults.push(messageOf(error)));
  }

  async #send(
    text: string,
    delivery: Delivery,
    { mode, worker, twice }: Pick<Partial<PlannedTurn>, "mode" | "worker"> & { twice?: boolean } = {},
  ) {
    this.#story.tell(
      "person",
      `sends${twice ? " twice" : ""} (${[delivery, worker && `to ${worker}`, mode && `${mode} mode`].filter(Boolean).join(", ")}): ${text}`,
    );
    if (mode) this.#story.chosenModes.push({ afterSeq: this.#screen.state.seq, mode });
    const command = {
      type: "send",
      key: this.#newKey(),
      text,
      delivery,
      target: { ...(worker && WORKERS[worker]), mode },
    } as const;
    const receipts = await Promise.all((twice ? [command, command] : [command]).map((copy) => this.#command(copy)));
    this.#story.sent.push({ text, receipts, view: await this.#stage.api.view(this.#thread) });
    return receipts[0]?.status;
  }

  async #stop(clear?: boolean): Promise<void> {
    const { clock, files, cwd, api, isVirtual } = this.#stage;
    const story = this.#story;
    const troubles = () => `${story.coverage.failures.hostCrash} ${story.coverage.failures.diskFull}`;
    const [startedAt, troublesBefore] = [clock.now(), troubles()];
    const wasReady =
      (await api.view(this.#thread)) && clock.now() === startedAt && !story.acts.at(-1)?.excuses.has("disk_full");
    story.tell("person", clear ? "stops, and clears the queue" : "stops");
    story.excuse("stopped");
    await this.#command({ type: "stop", key: this.#newKey(), clear });
    // Time in which the host was dead, or the person was freeing the disk, is not the stop's.
    const tookMs = isVirtual && wasReady && troubles() === troublesBefore ? clock.now() - startedAt : undefined;

    const listed = await files.read(join(cwd, PID_FILE), 0, MAX_PID_FILE_BYTES).catch(() => "");
    const survivors = () =>
      String(listed)
        .split("\n")
        .filter(Boolean)
        .map(Number)
        .filter((pid) => this.#stage.isAlive(pid));
    await this.#stage.comesTrue(() => survivors().length === 0);
    story.stops.push({ tookMs, survivors: survivors(), endedTurn: (await api.view(this.#thread)).state === "idle" });
  }

  async #resume(): Promise<void> {
    this.#story.tell("person", "resumes");
    await this.#command({ type: "resume", key: this.#newKey() });
    await this.#rest();
  }

  /** Returns with the thread as shown at a moment when the screen had caught up and said that all was done. */
  async #untilIdle() {
    const screen = this.#screen;
    while (true) {
      const view = await this.#stage.api.view(this.#thread);
      await screen.until(() => screen.state.seq >= view.seq);
      if (screen.state.turn === undefined && screen.state.seq === view.seq) return view;
      await screen.until(() => screen.state.turn === undefined);
      if (screen.state.seq > view.seq && (await this.#stage.api.view(this.#thread)).seq < screen.state.seq) {
        throw new Error("The host has lost events that it had shown.");
      }
    }
  }

  async #rest(): Promise<void> {
    const view = await this.#untilIdle();
    this.#story.atRest.push({ view, isModelFree: await this.#stage.comesTrue(() => this.#stage.model.pending === 0) });
  }

  /** Told that the disk is full, the person frees it and sends the same command again. */
  async #command<C extends Command>(command: C): Promise<Replies[C["type"]]> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#stage.api.command(this.#thread, command, this.#stage.env);
      } catch (error) {
        if (reasonOf(error).code !== "disk_full" || attempt === MAX_FULL_DISK_ATTEMPTS) throw error;
        this.#story.tell("person", `is told that the disk is full, and will ${command.type} again`);
        await this.#stage.freeDisk();
      }
    }
  }

  #newKey(): string {
    return `k${++this.#keys}`;
  }
}
