// Finds the `supermux` program, and has it find or start the coordinator.

import { execFile } from "node:child_process";
import { createRequire } from "node:module";

import { SupermuxError } from "./error.js";
import type { CoordinatorInfo, ErrorInfo } from "./protocol.js";

const PLATFORM_PACKAGE = `supermux-${process.platform}-${process.arch}`;
export const NOT_BUNDLED = `the package ${PLATFORM_PACKAGE}, which has the program, is not installed`;

export function bundledProgram(): string | undefined {
  try {
    return createRequire(import.meta.url).resolve(`${PLATFORM_PACKAGE}/supermux`);
  } catch {
    return undefined;
  }
}

export function defaultProgram(): string {
  return process.env.SUPERMUX_PROGRAM || (bundledProgram() ?? "supermux");
}

/** What `supermux coordinator start` and `status` print. */
export interface Found extends CoordinatorInfo {
  stateDir: string;
  callerLimits: string;
}

/** Runs a command that prints one JSON line. The program knows the rules for locks, races and limits. */
export function runProgram(program: string, words: string[], stateDir: string | undefined): Promise<unknown> {
  const place = stateDir === undefined ? [] : [`--state-dir=${stateDir}`];
  return new Promise((resolve, reject) => {
    execFile(
      program,
      [...words, "--json", ...place],
      { env: { ...process.env, SUPERMUX_HOST: undefined } },
      (failure, stdout, stderr) => {
        const line = stdout.split("\n").findLast((line) => line.startsWith("{"));
        const value = line === undefined ? undefined : (JSON.parse(line) as ErrorInfo & { type: string });
        if (value?.type === "error") {
          reject(new SupermuxError(value));
        } else if (failure) {
          reject(startupFailure(program, failure, stderr));
        } else {
          resolve(value);
        }
      },
    );
  });
}

export function startupFailure(program: string, failure: Error & { code?: unknown }, stderr: string): SupermuxError {
  const cause = failure.code === "ENOENT" ? `there is no such program, and ${NOT_BUNDLED}` : stderr.trim();
  return new SupermuxError({ code: "startup_failed", message: `${program}: ${cause || failure.message}` });
}
