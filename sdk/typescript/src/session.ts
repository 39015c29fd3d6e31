import type { Client } from "./client.js";
import { known } from "./events.js";
import type * as wire from "./protocol.js";
import { toJsonSchema } from "./schema.js";
import type { Toolbox } from "./serving.js";
import { Task, type TaskOptions } from "./task.js";
import type { Abortable, Transport } from "./transport.js";

/** Text, or blocks of text and images. */
export type PromptInput = string | wire.Prompt;

export interface PromptOptions<T = string>
  extends Omit<wire.SendOptions, "environment" | "outputSchema">, TaskOptions<T> {}

/** What only this process has of a session. */
export interface Belongings {
  toolbox: Toolbox;
  env?: Record<string, string | undefined>;
  group?: string;
}

export function toWire<T>(prompt: PromptInput, { output, onRequest, ...options }: PromptOptions<T>) {
  return {
    prompt: typeof prompt === "string" ? [{ type: "text", text: prompt } as const] : prompt,
    options: { ...options, outputSchema: output && toJsonSchema(output) },
    ofTask: { output, onRequest },
  };
}

/** One conversation with one agent. Dropping it changes nothing. */
export class Session {
  /** @internal */
  readonly client: Client;
  readonly id: string;
  readonly #own: Belongings;

  /** @internal */
  constructor(client: Client, id: string, own: Belongings) {
    this.client = client;
    this.id = id;
    this.#own = own;
    this.serveTools();
  }

  /** Queues a prompt. When this resolves, the prompt is stored and will reach the agent at most once. */
  async send<T = string>(input: PromptInput, given: PromptOptions<T> = {}): Promise<Task<T>> {
    const { prompt, options, ofTask } = toWire(input, given);
    const params = { sessionId: this.id, prompt, options: { ...options, environment: this.environment() } };
    const { taskId } = await this.transport.call("tasks.send", params);
    this.serveTools();
    return new Task(this, taskId, ofTask);
  }

  /** Queues a prompt, and waits for the answer. */
  async ask<T = string>(prompt: PromptInput, options: PromptOptions<T> = {}): Promise<T> {
    return (await this.send(prompt, options)).result();
  }

  snapshot(): Promise<wire.SessionSnapshot> {
    return this.transport.call("sessions.get", { sessionId: this.id });
  }

  /** The events after the `seq` in `after`. Unless `follow` is false, also those to come, until it is closed. */
  async *events({ signal, after = 0, follow = true, native }: Abortable & wire.EventQuery = {}): AsyncGenerator<
    wire.Event,
    void
  > {
    for (let end: number | undefined; end === undefined || after < end;) {
      const query = { after, follow, native };
      const page = await this.transport.call("events.read", { sessionId: this.id, query }, { signal });
      yield* known(page.events);
      after = page.cursor;
      // A reader that does not follow must end, however fast the agent writes.
      if (follow) end = page.closed ? page.newest : undefined;
      else end ??= page.newest;
    }
  }

  /** Tells the agent to end its turn. Queued tasks are cancelled, or kept until the queue is released. */
  interrupt(queued: wire.Queued): Promise<wire.Interruption> {
    return this.transport.call("sessions.interrupt", { sessionId: this.id, queued });
  }

  /** Changes the model, effort or tier. `null` returns one to its default. */
  configure(patch: wire.ConfigurationPatch): Promise<wire.Applied> {
    return this.transport.call("sessions.configure", { sessionId: this.id, patch });
  }

  async setMetadata(metadata: unknown): Promise<void> {
    await this.transport.call("sessions.setMetadata", { sessionId: this.id, metadata });
  }

  /** Creates a session on a copy of the conversation, with the same tools. */
  async fork(given: Omit<wire.ForkOptions, "environment"> = {}): Promise<Session> {
    const options = { ...given, environment: this.environment() };
    const { sessionId } = await this.transport.call("sessions.fork", { sessionId: this.id, options });
    return new Session(this.client, sessionId, this.#own);
  }

  /** What it has changed in its worktree and not yet merged, or what one task has changed. */
  diff(options: wire.DiffOptions = {}): Promise<wire.Diff> {
    return this.transport.call("worktrees.diff", { sessionId: this.id, options });
  }

  /** Lands its work, committed or not, on the branch that it began from. */
  merge(given: Omit<wire.MergeOptions, "environment"> = {}): Promise<wire.MergeResult> {
    const options = { ...given, environment: this.environment() };
    return this.transport.call("worktrees.merge", { sessionId: this.id, options });
  }

  /** Puts its files back as they were when that task ended. */
  rewind(taskId: string): Promise<wire.WorktreeInfo> {
    return this.transport.call("worktrees.rewind", { sessionId: this.id, taskId });
  }

  undoRewind(): Promise<wire.WorktreeInfo> {
    return this.transport.call("worktrees.rewind", { sessionId: this.id });
  }

  /** Shuts it down, and removes its worktree and branch. Unmerged work needs `force`. */
  async discard({ force = false }: { force?: boolean } = {}): Promise<void> {
    await this.transport.call("worktrees.discard", { sessionId: this.id, force });
  }

  /** Opens it again on the same conversation. */
  async resume(given: Omit<wire.ResumeOptions, "environment"> = {}): Promise<void> {
    const options = { ...given, environment: this.environment() };
    await this.transport.call("sessions.resume", { sessionId: this.id, options });
    this.serveTools();
  }

  /** `shutdown` cancels its work and ends its agent. `detach` leaves both running. */
  async close(mode: wire.CloseMode): Promise<void> {
    await this.transport.call("sessions.close", { sessionId: this.id, mode });
  }

  /** Deletes a closed session with its tasks and events. */
  async forget(): Promise<void> {
    await this.transport.call("sessions.forget", { sessionId: this.id });
  }

  /** @internal */
  get transport(): Transport {
    return this.client.transport;
  }

  /** @internal */
  get hasTools(): boolean {
    return this.#own.toolbox.size > 0;
  }

  /** @internal */
  environment(): wire.Environment | undefined {
    return this.transport.route.environment(this.#own.env);
  }

  /** @internal */
  serveTools(): void {
    this.client.serving.session(this.id, this.#own.group, this.#own.toolbox);
  }
}
