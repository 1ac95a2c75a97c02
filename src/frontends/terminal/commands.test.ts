import { expect, test, vi } from "vitest";
import { commandIn } from "./commands.ts";

function uiWithQueued(message) {
  const session = {
    id: "7f3a9c21-rest",
    view: { queue: [{ id: "m", place: "queued", ...message }] },
    command: vi.fn(),
  };
  return { session, pick: async (_, [first]) => first.value, prependDraft: vi.fn() };
}

test("/queue moves a message from the queue into the editor", async () => {
  const ui = uiWithQueued({ text: "later" });
  await commandIn("/queue")(ui);
  expect(ui.session.command).toHaveBeenCalledWith({ type: "queue.drop", message: "m" });
  expect(ui.prependDraft).toHaveBeenCalledWith("later");
});

test("/queue leaves a message with images in the queue, since the editor would lose them", async () => {
  const ui = uiWithQueued({ text: "look", images: [{ mimeType: "image/png", data: "" }] });
  await expect(commandIn("/queue")(ui)).rejects.toThrow(/cannot hold its images.*tiller queue 7f3a9c21$/);
  expect(ui.session.command).not.toHaveBeenCalled();
});
