// Carries each call to the coordinator, as often as it takes to get an answer.

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { type CallOptions, Connection, LOST } from "./connection.js";
import { hasCode, SupermuxError } from "./error.js";
import { type Found, runProgram } from "./program.js";
import { type CoordinatorInfo, DONE_IF_REPEATED, type Environment, KEYED, type Methods } from "./protocol.js";

const PATIENCE_MS = 15_000;
const RETRY_MS = 50;
/** A call that outlives this many coordinators in quick succession may be what kills them. */
const MAX_ATTEMPTS = 100;

export interface Abortable {
  /** Ends the wait with the signal's reason. It cancels no work. */
  signal?: AbortSignal | undefined;
}

interface Link {
  connection: Connection;
  info: CoordinatorInfo;
  found: Found;
}

export class Transport {
  readonly #program: string;
  readonly #starts: boolean;
  #link: Link;
  #relinking: Promise<void> | undefined;
  #isClosed = false;

  private constructor(program: string, starts: boolean, link: Link) {
    this.#program = program;
    this.#starts = starts;
    this.#link = link;
  }

  static async open(program: string, starts: boolean, stateDir: string | undefined): Promise<Transport> {
    return new Transport(program, starts, await patiently(() => link(program, starts, stateDir)));
  }

  get info(): CoordinatorInfo {
    return this.#link.info;
  }

  /** The variables for an agent: those that were chosen, or else this process's. */
  environment(chosen: Record<string, string | undefined> | undefined): Environment {
    const variables = { ...(chosen ?? { ...process.env, SUPERMUX_INHERITED: "1" }) };
    const all = Object.entries({ ...variables, SUPERMUX_LIMITS: this.#link.found.callerLimits });
    return all.filter((pair: [string, string | undefined]) => pair[1] !== undefined);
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
    this.#isClosed = true;
    this.#link.connection.close();
  }

  async #connection(): Promise<Connection> {
    if (this.#link.connection.hasEnded && !this.#isClosed) {
      await (this.#relinking ??= this.#relink().finally(() => (this.#relinking = undefined)));
    }
    if (!this.#isClosed) return this.#link.connection;
    this.#link.connection.close();
    throw new SupermuxError({ code: "core_closed", message: "the client was closed" });
  }

  async #relink(): Promise<void> {
    const { stateDir } = this.#link.found;
    this.#link = await patiently(async () => {
      // A coordinator that dies leaves this file, and one that is stopped removes it.
      if (this.#isClosed || !existsSync(endpointFile(stateDir))) {
        throw new SupermuxError({ code: "core_closed", message: "the coordinator was stopped" });
      }
      // One that this client may not start is given the time to come back.
      return link(this.#program, this.#starts, stateDir).catch((error: unknown) => {
        if (!hasCode(error, "coordinator_unavailable")) throw error;
        return undefined;
      });
    });
  }
}

function endpointFile(stateDir: string): string {
  return join(stateDir, "coordinator.json");
}

/** Gives nothing if the coordinator went away meanwhile. */
async function link(program: string, starts: boolean, stateDir: string | undefined): Promise<Link | undefined> {
  const found = (await runProgram(program, ["coordinator", starts ? "start" : "status"], stateDir)) as Found;
  if (!(found.features as string[] | undefined)?.includes("inlineDefinitions")) {
    const message = "the coordinator is of an older version; `supermux coordinator stop` leaves its agents running";
    throw new SupermuxError({ code: "coordinator_incompatible", message });
  }
  const endpoint = await readFile(endpointFile(found.stateDir), "utf8").catch(() => undefined);
  if (endpoint === undefined) return undefined;
  const { socket, token } = JSON.parse(endpoint) as { socket: string; token: string };
  const connection = new Connection(socket);
  const info = await connection.call("hello", { token, protocol: 1 }, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (info !== LOST) return { connection, info: info as CoordinatorInfo, found };
  connection.close();
  return undefined;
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
