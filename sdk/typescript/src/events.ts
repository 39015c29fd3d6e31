import { type Event, EVENT_KINDS } from "./protocol.js";

const KNOWN = new Set<string>(EVENT_KINDS);

/** Passes over the kinds that a newer coordinator has added. */
export function known(events: Event[]): Event[] {
  return events.filter((event) => KNOWN.has(event.kind));
}
