// Carries each call to the coordinator, as often as it takes to get an answer.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { type CallOptions, type Connection, LOST } from "./connection.js";
import { hasCode, SupermuxError } from "./error.js";
import { type CoordinatorInfo, DONE_IF_REPEATED, KEYED, type Methods } from "./protocol.js";
import { type Link, PATIENCE_MS, type Route } from "./routes.js";

const RETRY_MS = 50;
/** A call that outlives this many coordinators in quick succession may be what kills them. */
const MAX_ATTEMPTS = 100;

export interface Abortable {
  /** Ends the wait with the signal's reason. It cancels no work. */
  signal?: AbortSignal | undefined;
}

export class Transport {
  readonly route: Route;
  readonly #closed = new AbortController();
  #link: Link;
  #relinking: Promise<void> | undefined;

  private constructor(route: Route, link: Link) {
    this.route = route;
    this.#link = link;
  }

  static async open(route: Route): Promise<Transport> {
    return new Transport(route, await patiently(() => route.link()));
  }

  get info(): CoordinatorInfo {
    return this.#link.info;
  }

  async call<M extends keyof Methods>(
    method: M,
    params: Methods[M]["params"],
    options: CallOptions = {},
  ): Promise<Methods[M]["result"]> {
    const keyed = withKey(params, KEYED[method]);
    for (let attempt = 0, losses = 0; losses < MAX_ATTEMPTS; attempt++) {
      const connection = await this.#connection();
      const sentAt = performance.now();
      const result = await connection.call(method, keyed, options).catch((error: unknown) => {
        const done = DONE_IF_REPEATED[method];
        if (attempt > 0 && done && hasCode(error, done)) return null;
        throw error;
      });
      if (result !== LOST) return result as Methods[M]["result"];
      options.signal?.throwIfAborted();
      losses = performance.now() - sentAt > PATIENCE_MS ? 0 : losses + 1;
    }
    throw new SupermuxError({ code: "coordinator_unavailable", message: "the coordinator keeps dying" });
  }

  close(): void {
    this.#closed.abort(new SupermuxError({ code: "core_closed", message: "the client was closed" }));
    this.#link.connection.close();
  }

  async #connection(): Promise<Connection> {
    const { signal } = this.#closed;
    if (this.#link.connection.hasEnded && !signal.aborted) {
      await (this.#relinking ??= this.#relink().finally(() => (this.#relinking = undefined)));
    }
    if (signal.aborted) this.#link.connection.close();
    signal.throwIfAborted();
    return this.#link.connection;
  }

  async #relink(): Promise<void> {
    this.#link = await patiently(() => {
      this.#closed.signal.throwIfAborted();
      return this.route.link(this.#link.info, this.#closed.signal);
    });
  }
}

async function patiently(attempt: () => Promise<Link | undefined>): Promise<Link> {
  const deadline = performance.now() + PATIENCE_MS;
  while (performance.now() < deadline) {
    const link = await attempt();
    if (link) return link;
    await sleep(RETRY_MS);
  }
  throw new SupermuxError({ code: "coordinator_unavailable", message: "no coordinator answered within 15 s" });
}

/** `path` leads to the parameter that makes a repeat of the call do nothing twice. */
function withKey(params: object, [name, ...rest]: readonly string[] = []): object {
  if (name === undefined) return params;
  const given = (params as Record<string, object | undefined>)[name];
  return { ...params, [name]: rest.length > 0 ? withKey(given ?? {}, rest) : (given ?? randomUUID()) };
}
