import { expect, test } from "vitest";
import { decoded, grain, jpeg, png } from "../../../test/support/pictures.ts";
import { toolBench } from "../../../test/support/tool-context.ts";

const shown = async (bytes) => {
  const [image] = (await toolBench({ picture: bytes }).call("read", { path: "picture" })).images;
  return { ...image, ...decoded(image.data) };
};

// The stored image has its mark at the top left. EXIF says where a viewer shows that corner.
test.each([
  [1, "top left", 2000],
  [2, "top right", 2000],
  [3, "bottom right", 2000],
  [4, "bottom left", 2000],
  [5, "top left", 50],
  [6, "top right", 50],
  [7, "bottom right", 50],
  [8, "bottom left", 50],
])("with orientation %i, a scaled photo has its mark at the %s", async (orientation, corner, width) => {
  const image = await shown(jpeg(2400, 60, (x, y) => (x < 600 && y < 30 ? 0xffffffff : 0xff), orientation));
  const marked = [
    ["top", 5],
    ["bottom", image.height - 5],
  ].flatMap(([row, y]) =>
    [
      ["left", 5],
      ["right", image.width - 5],
    ]
      .filter(([, x]) => image.at(x, y)[0] > 200)
      .map(([column]) => `${row} ${column}`),
  );
  expect([marked, image.width]).toEqual([[corner], width]);
});

test("a scaled PNG stays one if it fits, and otherwise its transparent parts become white", async () => {
  const plain = await shown(png(2400, 20, () => 0));
  expect([plain.mimeType, plain.at(5, 5)[3]]).toEqual(["image/png", 0]);
  const paint = grain(128);
  const grainy = await shown(png(900, 700, (x, y) => (y < 50 ? 0 : paint(x, y))));
  expect([grainy.mimeType, grainy.width, grainy.at(5, 5)]).toEqual(["image/jpeg", 900, [255, 255, 255, 255]]);
});
