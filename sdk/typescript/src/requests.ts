// What agents ask: permissions and questions.

import type { Answer, Request } from "./protocol.js";
import type { Transport } from "./transport.js";

/** `true` allows this one operation, and `false` denies it. Both decline a question. */
export type Verdict = boolean | Answer;

/** Decides on a request. With `undefined` the request goes on waiting, for someone else to answer. */
export type RequestHandler = (request: Request) => Verdict | undefined | Promise<Verdict | undefined>;

export class Requests {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The pending requests of one session or of all, oldest first. */
  list(sessionId?: string): Promise<Request[]> {
    return this.#transport.call("requests.list", { sessionId });
  }

  get(requestId: string): Promise<Request> {
    return this.#transport.call("requests.get", { requestId });
  }

  /** Stores the answer, which then reaches the agent once. The same answer given again succeeds. */
  async respond(requestId: string, verdict: Verdict): Promise<void> {
    const answer: Answer = typeof verdict === "boolean" ? { type: verdict ? "allow" : "deny" } : verdict;
    await this.#transport.call("requests.respond", { requestId, answer });
  }
}
