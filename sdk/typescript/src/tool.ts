// A tool is a function of this process that agents can call.

import { messageOf } from "./error.js";
import type { ClientCall, ToolResult, ToolSpec } from "./protocol.js";
import { type Schema, toJsonSchema, validate } from "./schema.js";

/** Who calls a tool. */
export interface Call extends Omit<ClientCall, "input"> {
  /** Is aborted when the call's turn is stopped. The stop waits until the tool returns. */
  signal: AbortSignal;
}

export interface ToolOptions<Input> {
  /** 1 to 64 ASCII letters, digits, `_` or `-`. */
  name: string;
  /** What the model is told of it. */
  description: string;
  /** The schema of an object. Input that does not fit a Standard Schema is an error for the model. */
  input?: Schema<Input>;
  /** A string goes to the model as it is, and anything else as JSON. The model is told what it throws. */
  run: (input: Input, call: Call) => unknown;
  /** It changes nothing and sends nothing out, so it runs unasked under every policy but `none`. */
  readOnly?: boolean;
  /** It runs unasked under every policy. */
  withoutApproval?: boolean;
  /** A call that a crash cut short is run again, under the same `callId`. Otherwise its outcome is unknown. */
  repeatable?: boolean;
}

export interface Tool {
  readonly spec: ToolSpec;
  /** Never rejects. */
  readonly call: (input: unknown, call: Call) => Promise<ToolResult>;
}

/** A result in MCP's own form, for a tool that gives images or several parts. */
export class RawResult {
  constructor(readonly result: ToolResult) {}
}

export function tool<Input = unknown>(options: ToolOptions<Input>): Tool {
  const { name, description, input = { type: "object" }, run, readOnly, withoutApproval, repeatable } = options;
  const access = withoutApproval ? "free" : readOnly ? "reads" : "writes";
  const refuse = (why: string) => new Error(`Input validation error: ${why}`);
  return {
    spec: { name, description, inputSchema: toJsonSchema(input), access, repeatable },
    call: async (given, call) => {
      try {
        const output = await run(await validate(input, given, refuse), call);
        if (output instanceof RawResult) return output.result;
        return {
          content: [{ type: "text", text: typeof output === "string" ? output : JSON.stringify(output ?? null) }],
        };
      } catch (error) {
        return failure(messageOf(error));
      }
    },
  };
}

export function failure(text: string): ToolResult {
  return { content: [{ type: "text", text }], isError: true };
}
