// Takes the calls of this process's tools from the coordinator, and runs them.

import { hasCode, messageOf } from "./error.js";
import type { Callers, ClientCall, ToolResult } from "./protocol.js";
import { failure, type Tool } from "./tool.js";
import type { Transport } from "./transport.js";

/** Tools by the name of their server. */
export type Toolbox = ReadonlyMap<string, readonly Tool[]>;

export class Serving {
  readonly #transport: Transport;
  /** The sessions that are being served, each with its newest tools. */
  readonly #sessions = new Map<string, { toolbox: Toolbox; isRenewed: boolean }>();
  readonly #groups = new Set<string>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Serves a session until it is closed, unless its group is served. Call it whenever the session may have opened. */
  session(sessionId: string, group: string | undefined, toolbox: Toolbox): void {
    if (toolbox.size === 0 || (group !== undefined && this.#groups.has(group))) return;
    const known = this.#sessions.get(sessionId);
    const served = Object.assign(known ?? {}, { toolbox, isRenewed: true });
    if (known) return;
    this.#sessions.set(sessionId, served);
    const serve = async () => {
      try {
        // The news that it is closed may be older than the call that opened it again.
        while (served.isRenewed) {
          served.isRenewed = false;
          await this.#serve({ type: "session", sessionId }, () => served.toolbox, true);
        }
      } catch (error) {
        if (!hasCode(error, "core_closed")) process.emitWarning(`${sessionId} lost its tools: ${messageOf(error)}`);
      } finally {
        this.#sessions.delete(sessionId);
      }
    };
    void serve();
  }

  async group(group: string, toolbox: Toolbox): Promise<void> {
    this.#groups.add(group);
    await this.#serve({ type: "group", group }, () => toolbox, false).finally(() => this.#groups.delete(group));
  }

  async #serve(callers: Callers, toolbox: () => Toolbox, background: boolean): Promise<void> {
    for (let call; (call = await this.#transport.call("tools.next", { callers }, { background }));) {
      // If the reply cannot be given, the next call cannot be taken either, and that reports the cause.
      this.#run(call, toolbox()).catch(() => undefined);
    }
  }

  async #run({ input, ...call }: ClientCall, toolbox: Toolbox): Promise<void> {
    const { callId } = call;
    const [cancel, done] = [new AbortController(), new AbortController()];
    // The transport repeats this after a reconnect, which tells the next coordinator that the call still runs.
    this.#transport.call("tools.watch", { callId }, { signal: done.signal }).then(
      () => {
        if (!done.signal.aborted) cancel.abort();
      },
      () => undefined,
    );
    const tool = toolbox.get(call.server)?.find((tool) => tool.spec.name === call.tool);
    const result = await tool?.call(input, { ...call, signal: cancel.signal });
    done.abort();
    const reply = (result: ToolResult) => this.#transport.call("tools.reply", { callId, result });
    await reply(result ?? failure(`The host no longer has the tool ${call.tool}.`)).catch((error: unknown) =>
      reply(failure(`The tool ran, and its result cannot be sent: ${messageOf(error)}`)),
    );
  }
}
