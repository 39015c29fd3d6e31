import type { ErrorCode, ErrorInfo } from "./protocol.js";

/** A call or a task has failed. Branch on its `code`; later versions add more. */
export class SupermuxError extends Error {
  override readonly name = "SupermuxError";
  readonly code: ErrorCode;

  constructor({ code, message }: ErrorInfo) {
    super(message);
    this.code = code;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof SupermuxError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
