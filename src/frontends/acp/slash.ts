// Tiller's own slash commands do what ACP has no method for. An agent's slash commands are sent on as plain text.
import type { AvailableCommand } from "@agentclientprotocol/sdk";
import type { AgentOptions } from "../../api/api.ts";
import { oneLine, plural } from "../cli/display/output.ts";
import type { Editor } from "./editor.ts";
import type { ThreadLink } from "./link.ts";

const QUOTED_CHARACTERS = 200;

interface OwnCommand {
  name: string;
  description: string;
  /** Runs the command. Returns true if it started a turn. */
  run(link: ThreadLink, editor: Editor): Promise<boolean>;
}

/** The `tiller-` prefix keeps these names from hiding an agent's commands. */
const OWN_COMMANDS: OwnCommand[] = [
  {
    name: "tiller-resume",
    description: "Go on with unfinished work, then with the held queue",
    async run(link, editor) {
      const { resumed, released } = await link.command({ type: "resume" });
      if (!resumed && released === 0) editor.say("There is nothing to resume.");
      return resumed || released > 0;
    },
  },
  {
    name: "tiller-queue",
    description: "List the messages that no agent has read",
    async run(link, editor) {
      const lines = (await link.api.queue(link.id)).map(
        ({ status, text }, index) => `${index + 1}. (${status}) ${oneLine(text, QUOTED_CHARACTERS)}`,
      );
      editor.say(lines.join("\n") || "The queue is empty.");
      return false;
    },
  },
  {
    name: "tiller-clear",
    description: "Drop the queued and held messages",
    async run(link, editor) {
      let dropped = 0;
      for (const { id } of await link.api.queue(link.id)) if (await link.drop(id)) dropped++;
      editor.say(`Dropped ${plural(dropped, "message")}.`);
      return false;
    },
  },
  {
    name: "tiller-stop",
    description: "Stop the running turn, whoever started it",
    async run(link, editor) {
      const { stopped } = await link.command({ type: "stop" });
      if (!stopped) editor.say("Nothing was running.");
      return false;
    },
  },
];

export function ownCommandIn(text: string): OwnCommand | undefined {
  return OWN_COMMANDS.find(({ name }) => text.trim() === `/${name}`);
}

export function commandsOf({ commands }: AgentOptions): AvailableCommand[] {
  return [
    ...commands.map(({ name, description, hint }) => ({ name, description, input: hint ? { hint } : undefined })),
    ...OWN_COMMANDS.map(({ name, description }) => ({ name, description })),
  ];
}
