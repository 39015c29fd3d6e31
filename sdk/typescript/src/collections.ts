// Creating, finding and listing sessions and tasks.

import { type Agent, newSession, ownServers, type SessionOptions, toolbox } from "./agent.js";
import type { Client, WithTools } from "./client.js";
import type { PageRequest, SessionFilter, SessionSnapshot, TaskSummary } from "./protocol.js";
import { Session } from "./session.js";
import { Task, type TaskOptions } from "./task.js";

export class Sessions {
  readonly #client: Client;

  /** @internal */
  constructor(client: Client) {
    this.#client = client;
  }

  /** Creates a session, and waits until its agent takes prompts. */
  async create(
    agent: string | Agent,
    { env, key, ...options }: SessionOptions & { key?: string } = {},
  ): Promise<Session> {
    const { transport } = this.#client;
    const session = { ...newSession(transport.route, agent, options), environment: transport.route.environment(env) };
    const { sessionId, group } = await transport.call("sessions.create", { session, key });
    return new Session(this.#client, sessionId, { toolbox: toolbox(agent, options.tools), env, group });
  }

  /** The session with that id, opened again if it was closed, or else a new one. A stored one keeps its options, but gets these tools. */
  async getOrCreate(
    id: string,
    agent: string | Agent,
    { env, ...options }: Omit<SessionOptions, "id"> = {},
  ): Promise<Session> {
    const { transport } = this.#client;
    const session = {
      ...newSession(transport.route, agent, { ...options, id }),
      environment: transport.route.environment(env),
    };
    return this.#takeUp(await transport.call("sessions.getOrCreate", { session }), {
      agent,
      tools: options.tools,
      env,
    });
  }

  /** The stored session with that id, open or not. Give it its tools again, and its `env` if it had one. */
  async get(sessionId: string, own: WithTools & Pick<SessionOptions, "env"> = {}): Promise<Session> {
    return this.#takeUp(await this.#client.transport.call("sessions.get", { sessionId }), own);
  }

  /** The sessions that exist now, oldest first. */
  list(filter: SessionFilter = {}): AsyncGenerator<SessionSnapshot, void> {
    return paged((page) => this.#client.transport.call("sessions.list", { filter, page }));
  }

  async #takeUp(
    { sessionId, group }: SessionSnapshot,
    { agent, tools, env }: WithTools & Pick<SessionOptions, "env">,
  ): Promise<Session> {
    for (const server of ownServers(agent, tools)) {
      await this.#client.transport.call("tools.register", { sessionId, server });
    }
    return new Session(this.#client, sessionId, { toolbox: toolbox(agent, tools), env, group });
  }
}

export class Tasks {
  readonly #client: Client;

  /** @internal */
  constructor(client: Client) {
    this.#client = client;
  }

  /** The stored task with that id. Give it what it was sent with, as far as that lives in a process. */
  async get<T = string>(
    taskId: string,
    options: TaskOptions<T> & WithTools & Pick<SessionOptions, "env"> = {},
  ): Promise<Task<T>> {
    const { sessionId } = await this.#client.transport.call("tasks.get", { taskId });
    return new Task(await this.#client.sessions.get(sessionId, options), taskId, options);
  }

  /** The tasks that exist now, of one session or of all, oldest first. */
  list(sessionId?: string): AsyncGenerator<TaskSummary, void> {
    return paged((page) => this.#client.transport.call("tasks.list", { sessionId, page }));
  }
}

async function* paged<T>(
  read: (page: PageRequest) => Promise<{ items: T[]; nextCursor?: string }>,
): AsyncGenerator<T, void> {
  let cursor: string | undefined;
  do {
    const page = await read({ cursor });
    yield* page.items;
    cursor = page.nextCursor;
  } while (cursor !== undefined);
}
