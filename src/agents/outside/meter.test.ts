import { expect, test } from "vitest";
import { CostMeter, LoggedCost } from "./meter.ts";

const ESTIMATE = 2;

test.each([
  ["a new conversation", { begins: 0 }, [5, 8], [5, 3]],
  ["estimates, which a total makes up for", { begins: 0 }, [undefined, undefined, 5], [2, 2, 1]],
  ["estimates that ran ahead", { begins: 0 }, [undefined, 1, 6], [2, 0, 4]],
  ["a total that is reset", { begins: 50 }, [55, 0, 3], [5, 2, 1]],
  ["a resumed total that is stated", { begins: 50, logged: 7 }, [55], [5]],
  ["a resumed total that the log knows", { logged: 50 }, [55, 58], [5, 3]],
  ["an agent that counts afresh", { logged: 50 }, [5, 8], [5, 3]],
  ["an imported conversation, whose past is not charged", {}, [55, 58], [2, 3]],
])("%s: %j with the totals %j costs %j", async (_, { begins, logged }, totals, expected) => {
  const meter = new CostMeter();
  if (begins !== undefined) meter.beginAt(begins);
  const costs = [];
  for (const total of totals) {
    if (total !== undefined) meter.reach(total);
    costs.push(await meter.charge({ estimate: async () => ESTIMATE, recall: () => logged }));
  }
  expect(costs).toEqual(expected);
});

test("the log's cost is that of the current conversation alone", () => {
  const step = (cost) => ({ type: "step.ended", usage: { cost } });
  const [started, ended] = [(conversation) => ({ type: "session.started", conversation }), { type: "session.ended" }];
  const logged = new LoggedCost();
  for (const event of [started("a"), step(1), ended, step(2), started("b"), step(4), started("a"), step(8)])
    logged.apply(event);
  expect(logged.total).toBe(9);
});
