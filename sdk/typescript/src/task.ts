import { hasCode, SupermuxError } from "./error.js";
import { known } from "./events.js";
import type { Event, Request, TaskSnapshot } from "./protocol.js";
import type { RequestHandler } from "./requests.js";
import { type Schema, validate } from "./schema.js";
import type { Session } from "./session.js";
import type { Abortable } from "./transport.js";

export interface TaskOptions<T> {
  /** The answer must fit this schema, and the task's result is then that value. */
  output?: Schema<T>;
  /** Is given each request of the task and of its descendants. Without it, they wait until someone answers. */
  onRequest?: RequestHandler;
}

/** One prompt and what comes of it. Iterate over it for its events. Dropping it cancels nothing. */
export class Task<T = string> implements AsyncIterable<Event> {
  readonly #options: TaskOptions<T>;
  /** Is aborted with the error of a request's handler, since the task would otherwise wait for ever. */
  #handling = new AbortController();

  /** @internal */
  constructor(
    readonly session: Session,
    readonly id: string,
    options: TaskOptions<T>,
  ) {
    this.#options = options;
    this.#attend();
  }

  /** Waits for its answer. Any other end than `completed` is a `SupermuxError`. */
  async result(options: Abortable = {}): Promise<T> {
    const { error, text } = await this.wait(options);
    if (error) throw new SupermuxError(error);
    if (!this.#options.output) return text as T;
    const refuse = (message: string) => new SupermuxError({ code: "output_invalid", message });
    return validate(this.#options.output, JSON.parse(text), refuse);
  }

  /** Waits until it has ended, in whatever way. */
  wait(options: Abortable = {}): Promise<TaskSnapshot> {
    return this.#waitFor(options, (signal) =>
      this.session.transport.call("tasks.waitAny", { taskIds: [this.id] }, { signal }),
    );
  }

  /** How it stands, with its usage, its children and the requests that it waits for. */
  snapshot(): Promise<TaskSnapshot> {
    return this.session.transport.call("tasks.get", { taskId: this.id });
  }

  /** How it stands now, and again after changes, until it has ended. */
  async *watch(options: Abortable = {}): AsyncGenerator<TaskSnapshot, void> {
    for (let snapshot: TaskSnapshot | undefined; snapshot?.finishedAt === undefined;) {
      const params = { taskId: this.id, afterRevision: snapshot?.revision };
      yield (snapshot = await this.#waitFor(options, (signal) =>
        this.session.transport.call("tasks.get", params, { signal }),
      ));
    }
  }

  /** Its own events, stored and to come, through the one that ends it. `after` is the `seq` of the last one seen. */
  async *events({ after, native, ...options }: Abortable & { after?: number; native?: boolean } = {}): AsyncGenerator<
    Event,
    void
  > {
    for (let ended = false; !ended;) {
      const params = { taskId: this.id, after, native };
      const page = await this.#waitFor(options, (signal) =>
        this.session.transport.call("tasks.events", params, { signal }),
      );
      yield* known(page.events);
      ({ cursor: after, ended } = page);
    }
  }

  [Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    return this.events();
  }

  /** Each request of it and of its descendants, once, as it comes. Answer them with `client.requests.respond`. */
  async *requests(options: Abortable = {}): AsyncGenerator<Request, void> {
    let seen = new Set<string>();
    for await (const { state, requests } of this.watch(options)) {
      // A queued task also waits for the requests of the task before it, which are not for its caller to decide.
      const own = requests.filter((request) => state !== "queued" || request.taskId === undefined);
      yield* own.filter((request) => !seen.has(request.id));
      seen = new Set(own.map((request) => request.id));
    }
  }

  /** Stops it and its descendants, and waits until that is confirmed. */
  cancel(): Promise<TaskSnapshot> {
    return this.session.transport.call("tasks.cancel", { taskId: this.id });
  }

  /** Continues it if it is parked or has failed. Its prompt is not sent again. */
  async retry({ key }: { key?: string } = {}): Promise<void> {
    const wasOver = (await this.snapshot()).finishedAt !== undefined;
    await this.session.transport.call("tasks.retry", { taskId: this.id, key, environment: this.session.environment() });
    this.session.serveTools();
    if (wasOver) this.#attend();
  }

  /** Keeps the process alive for as long as the task may need its tools or its handler. */
  #attend(): void {
    const handling = (this.#handling = new AbortController());
    const { onRequest } = this.#options;
    if (this.session.hasTools) this.wait().catch(() => undefined);
    if (!onRequest) return;
    const fail = (error: unknown) => {
      handling.abort(error);
    };
    const handle = async (request: Request) => {
      const verdict = await onRequest(request);
      if (verdict === undefined) return;
      await this.session.client.requests.respond(request.id, verdict).catch((error: unknown) => {
        // Someone else was quicker, or the agent has stopped waiting.
        if (!hasCode(error, "request_expired", "invalid_approval_response")) throw error;
      });
    };
    const handleAll = async () => {
      for await (const request of this.requests()) handle(request).catch(fail);
    };
    handleAll().catch(fail);
  }

  // Not `AbortSignal.any`, which keeps every signal that was ever made from a long-lived one.
  async #waitFor<R>({ signal }: Abortable, wait: (signal: AbortSignal) => Promise<R>): Promise<R> {
    const either = new AbortController();
    const sources = [this.#handling.signal, ...(signal ? [signal] : [])];
    const abort = () => {
      const first = sources.find((source) => source.aborted);
      if (first) either.abort(first.reason);
    };
    for (const source of sources) source.addEventListener("abort", abort);
    abort();
    try {
      return await wait(either.signal);
    } finally {
      for (const source of sources) source.removeEventListener("abort", abort);
    }
  }
}
