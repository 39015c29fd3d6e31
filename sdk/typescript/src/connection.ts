// One socket to one coordinator, with any number of calls in flight.

import type { Socket } from "node:net";

import { SupermuxError } from "./error.js";
import type { ErrorInfo } from "./protocol.js";

const MAX_REQUEST_BYTES = 64 << 20;
const NEWLINE = 0x0a;

/** The connection ended first, so nobody knows whether the call took effect. */
export const LOST = Symbol("lost");

export interface CallOptions {
  signal?: AbortSignal | undefined;
  /** It waits for something that may never come, so it does not keep the process alive. */
  background?: boolean;
}

interface Response {
  id: number;
  result?: unknown;
  error?: { data: ErrorInfo };
}

export class Connection {
  readonly #socket: Socket;
  readonly #requests: Socket;
  readonly #waiting = new Map<number, (response: Response | typeof LOST) => void>();
  #lastId = 0;
  #foregroundCalls = 0;
  #unfinishedLine: Buffer[] = [];

  /** A proxy has one socket for each direction. */
  constructor(socket: Socket, requests = socket) {
    this.#socket = socket;
    this.#requests = requests;
    this.#socket.on("data", (bytes: Buffer) => {
      this.#read(bytes);
    });
    // A `close` follows every error.
    this.#socket.on("error", () => undefined);
    this.#requests.on("error", () => undefined);
    this.#socket.on("close", () => {
      this.#requests.destroy();
      for (const settle of this.#waiting.values()) settle(LOST);
    });
  }

  get hasEnded(): boolean {
    return this.#socket.destroyed;
  }

  close(): void {
    this.#socket.destroy();
  }

  async call(method: string, params: unknown, { signal, background }: CallOptions = {}): Promise<unknown> {
    signal?.throwIfAborted();
    const id = ++this.#lastId;
    const line = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
    if (line.length > MAX_REQUEST_BYTES) {
      throw new SupermuxError({ code: "invalid_input", message: "the call is over the limit of 64 MiB" });
    }
    if (this.hasEnded) return LOST;
    const cancel = () => {
      this.#requests.write(`${JSON.stringify({ jsonrpc: "2.0", method: "$/cancel", params: { id } })}\n`);
      this.#waiting.get(id)?.(LOST);
    };
    signal?.addEventListener("abort", cancel);
    this.#countForeground(background ? 0 : 1);
    const response = await new Promise<Response | typeof LOST>((settle) => {
      this.#waiting.set(id, settle);
      this.#requests.write(line);
    });
    this.#waiting.delete(id);
    this.#countForeground(background ? 0 : -1);
    signal?.removeEventListener("abort", cancel);
    if (response === LOST) return LOST;
    if (response.error) throw new SupermuxError(response.error.data);
    return response.result;
  }

  #countForeground(change: number): void {
    this.#foregroundCalls += change;
    if (this.#foregroundCalls > 0) this.#socket.ref();
    else this.#socket.unref();
  }

  // Not `readline`, which also ends a line at characters that JSON leaves as they are.
  #read(bytes: Buffer): void {
    let start = 0;
    for (let end; (end = bytes.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      const line = Buffer.concat([...this.#unfinishedLine.splice(0), bytes.subarray(start, end)]);
      const response = JSON.parse(line.toString()) as Response;
      this.#waiting.get(response.id)?.(response);
    }
    this.#unfinishedLine.push(bytes.subarray(start));
  }
}
