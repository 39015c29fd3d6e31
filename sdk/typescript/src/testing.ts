// For testing a host with no model and no account.

import { mkdir, mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import type { Agent } from "./agent.js";
import { type Client, connect } from "./client.js";
import { defaultProgram } from "./program.js";

/**
 * An agent that does what it is told. It plays the script of the first rule whose key is in the prompt, or else the
 * `[[directives]]` of the prompt itself. Use it as a session's agent, or as the `harness` of a definition.
 */
export function scripted(rules: Readonly<Record<string, string>> = {}): Agent {
  const command = [defaultProgram(), "__scripted-agent", ...Object.entries(rules).flat()];
  return { name: "scripted", harness: "demo", command };
}

/** A coordinator of its own, on a temporary state directory. */
export interface Sandbox extends AsyncDisposable {
  readonly client: Client;
  /** For the `connect` of the program under test. */
  readonly stateDir: string;
  /** An empty working directory. */
  readonly cwd: string;
  /** Ends every agent and the coordinator, and deletes both directories. */
  close(): Promise<void>;
}

export async function sandbox(): Promise<Sandbox> {
  const root = await realpath(await mkdtemp(join(tmpdir(), "supermux-")));
  const [stateDir, cwd] = [join(root, "state"), join(root, "work")];
  await mkdir(cwd);
  const client = await connect({ stateDir });
  const close = async () => {
    client.close();
    const remaining = await connect({ stateDir });
    await remaining.call("host.close", { mode: "shutdown" });
    remaining.close();
    await rm(root, { recursive: true, maxRetries: 5 });
  };
  return { client, stateDir, cwd, close, [Symbol.asyncDispose]: close };
}
