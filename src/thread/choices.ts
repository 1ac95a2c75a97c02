// A client needs these lists at run time, so they are kept apart from the schemas, which load zod.

/** Each mode allows more than the one before it. */
export const MODES = ["read", "ask", "edit", "full"] as const;
export type Mode = (typeof MODES)[number];

export const DELIVERIES = ["steer", "queue", "interrupt"] as const;
export type Delivery = (typeof DELIVERIES)[number];
