// The host of tests/e2e/sdk.rs: scenario.js PROGRAM PROMPT

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

import { agent, connect, tool } from "supermux";
import { scripted } from "supermux/testing";
import { z } from "zod";

const append = (file, line) => appendFileSync(file, `${line}\n`);
const lines = (file) => (existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : []);

const record = tool({
  name: "record",
  description: "Records an id",
  input: z.object({ id: z.string() }),
  run: ({ id }) => {
    append("calls", id);
    return setTimeout(10, "recorded");
  },
});
const shared = { harness: scripted({ "Tasks that you delegated": "[[say done]]" }), tools: [record] };
const lead = agent({ ...shared, name: "lead", subagents: { helper: agent({ ...shared, name: "helper" }) } });

const client = await connect();
const session = await client.sessions.getOrCreate("scenario", lead);

async function logEvents() {
  for await (const event of await client.events({ after: JSON.parse(lines("events").at(-1) ?? "{}").cursor ?? 0 })) {
    append("events", JSON.stringify(event));
    if (event.sessionId === "scenario" && event.state === "closed") return;
  }
}

async function work() {
  let round = lines("answers").length;
  do {
    const prompt = process.argv[3].replaceAll("ROUND", round);
    append("answers", await session.ask(prompt, { key: String(round++), onRequest: () => true }));
  } while (!existsSync("stop"));
  await session.close("shutdown");
}

await Promise.all([logEvents(), work()]);
