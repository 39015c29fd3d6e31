// The two ways to a coordinator: its socket on this machine, or a `supermux proxy` that reaches another.

import assert from "node:assert";
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createConnection, Socket } from "node:net";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";

import { Connection, LOST } from "./connection.js";
import { hasCode, SupermuxError } from "./error.js";
import { type Found, runProgram, startupFailure } from "./program.js";
import type { CoordinatorInfo, Environment } from "./protocol.js";

export const PATIENCE_MS = 15_000;
const USAGE_ERROR = 2;

type Variables = Record<string, string | undefined>;

export interface Link {
  connection: Connection;
  info: CoordinatorInfo;
}

export interface Route {
  /** The variables for an agent, given those that were chosen. */
  environment(chosen: Variables | undefined): Environment | undefined;
  directory(path: string | undefined): string;
  /** Gives nothing where it is worth trying again. `closed` ends an attempt that may take long. */
  link(last?: CoordinatorInfo, closed?: AbortSignal): Promise<Link | undefined>;
}

export interface RouteOptions {
  program: string;
  start: boolean;
  stateDir: string | undefined;
}

export class Local implements Route {
  readonly #options: RouteOptions;
  #found: Found | undefined;

  constructor(options: RouteOptions) {
    this.#options = options;
  }

  environment(chosen: Variables | undefined): Environment {
    const variables = chosen ?? { ...process.env, SUPERMUX_INHERITED: "1" };
    return pairs({ ...variables, SUPERMUX_LIMITS: this.#found?.callerLimits });
  }

  directory(path: string | undefined): string {
    return resolve(path ?? ".");
  }

  async link(last?: CoordinatorInfo): Promise<Link | undefined> {
    const { program, start } = this.#options;
    const stateDir = this.#found?.stateDir ?? this.#options.stateDir;
    // A coordinator that dies leaves this file, and one that is stopped removes it.
    if (last && !existsSync(endpointFile(stateDir ?? ""))) {
      throw new SupermuxError({ code: "core_closed", message: "the coordinator was stopped" });
    }
    const found = (await runProgram(program, ["coordinator", start ? "start" : "status"], stateDir).catch(
      (error: unknown) => {
        // One that this client may not start is given the time to come back.
        if (!last || !hasCode(error, "coordinator_unavailable")) throw error;
      },
    )) as Found | undefined;
    if (!found) return undefined;
    requireFeatures(found);
    this.#found = found;
    const endpoint = await readFile(endpointFile(found.stateDir), "utf8").catch(() => undefined);
    if (endpoint === undefined) return undefined;
    const { socket, token } = JSON.parse(endpoint) as { socket: string; token: string };
    const connection = new Connection(createConnection(socket));
    const info = await connection.call("hello", { token, protocol: 1 }, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (info !== LOST) return { connection, info: info as CoordinatorInfo };
    connection.close();
    return undefined;
  }
}

/** The program runs ssh, explains its failures, and waits for a dropped line to come back. */
export class Remote implements Route {
  readonly #options: RouteOptions;
  readonly #way: readonly string[];
  #home = "";

  constructor(options: RouteOptions, way: readonly string[]) {
    this.#options = options;
    this.#way = way;
  }

  /** This process's variables stay here. */
  environment(chosen: Variables | undefined): Environment | undefined {
    return chosen ? pairs(chosen) : undefined;
  }

  directory(path: string | undefined): string {
    if (path) return resolve(this.#home, path.replace(/^~\//, ""));
    throw new SupermuxError({ code: "invalid_input", message: "a session on another machine needs a `cwd` there" });
  }

  async link(last?: CoordinatorInfo, closed?: AbortSignal): Promise<Link | undefined> {
    const { program, start, stateDir } = this.#options;
    const proxy = spawn(program, ["proxy", ...this.#way]);
    const ended = new Promise<Error | number | null>((settle) => proxy.on("error", settle).on("exit", settle));
    const stderr = text(proxy.stderr).catch(() => "");
    const connection = new Connection(socketOf(proxy.stdout), socketOf(proxy.stdin));
    const hello = { protocol: 1, whenAbsent: start ? "start" : "giveUp", stateDir, storeId: last?.storeId };
    try {
      const info = (await connection.call("hello", hello, { signal: closed })) as Greeting | null | typeof LOST;
      if (info === null) {
        throw new SupermuxError({
          code: "coordinator_unavailable",
          message: "no coordinator is running on that machine",
        });
      }
      if (info !== LOST) {
        requireFeatures(info);
        this.#home = info.home;
        proxy.unref();
        socketOf(proxy.stderr).unref();
        return { connection, info };
      }
    } catch (error) {
      connection.close();
      throw error;
    }
    connection.close();
    const [status, message] = [await ended, (await stderr).trim()];
    // A signal has ended it.
    if (status === null || closed?.aborted) return undefined;
    if (status instanceof Error) throw startupFailure(program, status, message);
    throw new SupermuxError({ code: status === USAGE_ERROR ? "invalid_input" : "startup_failed", message });
  }
}

interface Greeting extends CoordinatorInfo {
  home: string;
}

/** A child's pipes are sockets, which can be kept from holding this process. */
function socketOf(pipe: unknown): Socket {
  assert(pipe instanceof Socket);
  return pipe;
}

function endpointFile(stateDir: string): string {
  return join(stateDir, "coordinator.json");
}

function requireFeatures({ features }: Partial<CoordinatorInfo>): void {
  if (features?.includes("inlineDefinitions")) return;
  const message = "the coordinator is of an older version; `supermux coordinator stop` leaves its agents running";
  throw new SupermuxError({ code: "coordinator_incompatible", message });
}

function pairs(variables: Variables): Environment {
  return Object.entries(variables).filter((pair): pair is [string, string] => pair[1] !== undefined);
}
