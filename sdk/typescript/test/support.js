import { setTimeout } from "node:timers/promises";

import { sandbox, scripted } from "supermux/testing";

export const model = scripted();

/** A sandbox that ends with the test. */
export async function open(t) {
  const box = await sandbox();
  t.after(() => box.close());
  return box;
}

export async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

export async function first(items) {
  for await (const item of items) return item;
}

export async function until(holds) {
  while (!(await holds())) await setTimeout(10);
}

export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}
