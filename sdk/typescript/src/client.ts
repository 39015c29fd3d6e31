import { type Agent, newSession, type SessionOptions, toolbox } from "./agent.js";
import { Sessions, Tasks } from "./collections.js";
import { hasCode } from "./error.js";
import { known } from "./events.js";
import { defaultProgram } from "./program.js";
import { type CoordinatorInfo, type Event, type EventFilter, type Methods, SEND_OPTIONS } from "./protocol.js";
import { Requests } from "./requests.js";
import { Local, Remote } from "./routes.js";
import { Serving } from "./serving.js";
import { type PromptInput, type PromptOptions, Session, toWire } from "./session.js";
import { Task } from "./task.js";
import type { Tool } from "./tool.js";
import { type Abortable, Transport } from "./transport.js";

export interface ConnectOptions {
  /** Where sessions are kept. By default it is where the `supermux` command keeps them. */
  stateDir?: string;
  /** Another machine, through `ssh` or `$SUPERMUX_SSH`. Paths are then its own, and this process's variables stay here. */
  host?: string;
  /** In place of `host`: any command that runs `supermux proxy`. */
  pipe?: readonly string[];
  /** With `false`, no coordinator is ever started. */
  start?: boolean;
  /** The `supermux` program. By default `$SUPERMUX_PROGRAM`, the one of this package, or the one on `PATH`. */
  program?: string;
}

export interface RunOptions<T = string> extends SessionOptions, PromptOptions<T> {}

/** The tools of a session, given as they were when it was created. */
export interface WithTools {
  agent?: string | Agent;
  tools?: readonly Tool[];
}

/** Connects to the coordinator that the `supermux` command uses, and starts one if none runs. */
export async function connect({
  stateDir,
  host,
  pipe,
  start = true,
  program = defaultProgram(),
}: ConnectOptions = {}): Promise<Client> {
  if (pipe && (host !== undefined || !Array.isArray(pipe) || pipe.length === 0)) {
    throw new TypeError("`pipe` is the list of a command's words, and takes the place of `host`");
  }
  const options = { program, start, stateDir };
  const way = pipe ? ["--"].concat(pipe) : host === undefined ? undefined : [`--host=${host}`];
  return new Client(await Transport.open(way ? new Remote(options, way) : new Local(options)));
}

/**
 * When the coordinator dies, calls and iterators go on with the next one, and nothing is done twice.
 * A client that waits for nothing does not keep the process alive.
 */
export class Client implements AsyncDisposable {
  /** @internal */
  readonly transport: Transport;
  /** @internal */
  readonly serving: Serving;
  readonly sessions: Sessions;
  readonly tasks: Tasks;
  readonly requests: Requests;

  /** @internal */
  constructor(transport: Transport) {
    this.transport = transport;
    this.serving = new Serving(transport);
    this.sessions = new Sessions(this);
    this.tasks = new Tasks(this);
    this.requests = new Requests(transport);
  }

  /** The coordinator that it was last connected to. */
  get coordinator(): CoordinatorInfo {
    return this.transport.info;
  }

  /** Stores a new session together with its first task. With a `key`, a repeat gives the same task again. */
  async run<T = string>(
    agent: string | Agent,
    input: PromptInput,
    { env, ...all }: RunOptions<T> = {},
  ): Promise<Task<T>> {
    const isOfPrompt = (name: string) => ["output", "onRequest", ...SEND_OPTIONS].includes(name);
    const only = (wanted: (name: string) => boolean) =>
      Object.fromEntries(Object.entries(all).filter(([name]) => wanted(name)));
    const { prompt, options, ofTask } = toWire<T>(input, only(isOfPrompt));
    const session = {
      ...newSession(
        this.transport.route,
        agent,
        only((name) => !isOfPrompt(name)),
      ),
      environment: this.transport.route.environment(env),
    };
    const { sessionId, taskId } = await this.transport.call("sessions.run", { session, prompt, options });
    const own = { toolbox: toolbox(agent, all.tools), env, group: all.group };
    return new Task(new Session(this, sessionId, own), taskId, ofTask);
  }

  /** Runs one task, closes its session, and gives the answer. */
  async ask<T = string>(agent: string | Agent, prompt: PromptInput, options: RunOptions<T> = {}): Promise<T> {
    return (await this.run(agent, prompt, { close: true, ...options })).result();
  }

  /** The events of every session that pass the filter. `after` is an event's `cursor` or 0; without it they begin now. */
  async events({ signal, after, ...filter }: Abortable & EventFilter & { after?: number } = {}): Promise<
    AsyncGenerator<Event, never>
  > {
    const read = (after: number | undefined) => this.transport.call("events.all", { after, filter }, { signal });
    async function* follow(cursor: number): AsyncGenerator<Event, never> {
      for (;;) {
        const page = await read(cursor);
        yield* known(page.events);
        cursor = page.cursor;
      }
    }
    return follow(after ?? (await read(undefined)).cursor);
  }

  /** Runs these tools for every session of the group, until the client is closed or the coordinator is stopped. */
  async serve(group: string, { agent, tools }: WithTools): Promise<void> {
    await this.serving.group(group, toolbox(agent, tools)).catch((error: unknown) => {
      if (!hasCode(error, "core_closed")) throw error;
    });
  }

  /** Any method of the protocol. It is keyed and repeated like every other call. */
  call<M extends keyof Methods>(
    method: M,
    params: Methods[M]["params"],
    { signal }: Abortable = {},
  ): Promise<Methods[M]["result"]> {
    return this.transport.call(method, params, { signal });
  }

  /** Disconnects. Agents, tasks and requests stay as they are. */
  close(): void {
    this.transport.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.close();
    return Promise.resolve();
  }
}
