import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { agent, withJsonSchema } from "supermux";
import { scripted } from "supermux/testing";
import * as v from "valibot";
import { z } from "zod";

import { all, first, model, open } from "./support.js";

test("an answer is whole, whatever its characters", async (t) => {
  const { client, cwd } = await open(t);
  const text = `a\u2028b\r中😀${"x".repeat(500_000)}`;
  assert.equal(await client.ask(model, text, { cwd }), text);
  await assert.rejects(client.ask(model, "[[fail no luck]]", { cwd }), { name: "SupermuxError", message: /no luck/ });
  await assert.rejects(client.ask("nobody", "hi", { cwd }), { code: "unknown_agent" });
  await assert.rejects(client.ask(model, "hi", { cwd, aprove: "all" }), { code: "invalid_input", message: /aprove/ });
});

test("a task's events end with it, and can be taken up at any one", async (t) => {
  const { client, cwd } = await open(t);
  const everything = await client.events({ kinds: ["message.completed"] });
  const session = await client.sessions.create(model, { cwd });
  await session.ask("before");
  const task = await session.send("[[say one]]");
  const events = await all(task);
  assert.deepEqual([events[0].kind, events.at(-1).kind], ["message.accepted", "message.completed"]);
  assert.equal(events.find((event) => event.kind === "assistant-message").text, "one");
  assert.deepEqual(await all(task.events({ after: events[1].seq })), events.slice(2));
  assert.equal((await first(everything)).kind, "message.completed");

  const following = all(session.events());
  await session.close("shutdown");
  assert.deepEqual(await following, await all(session.events({ follow: false })));
});

test("an output schema gives a value", async (t) => {
  const { client, cwd } = await open(t);
  const ask = (output) => client.ask(scripted({ "": '[[say {"n": 3}]]' }), "count", { cwd, output });
  const jsonSchema = { type: "object", required: ["n"] };
  assert.equal(await ask(z.object({ n: z.number() }).transform(({ n }) => n * 2)), 6);
  assert.deepEqual(await ask(jsonSchema), { n: 3 });
  assert.deepEqual(await ask(withJsonSchema(v.object({ n: v.number() }), jsonSchema)), { n: 3 });
  await assert.rejects(ask(v.object({ n: v.number() })), /withJsonSchema/);
  await assert.rejects(ask(z.object({ n: z.string() })), { code: "output_invalid" });
  await assert.rejects(ask(z.object({ n: z.number().refine((n) => n > 3) })), { code: "output_invalid" });
});

test("requests go to their task's handler, or wait", async (t) => {
  const { client, cwd } = await open(t);
  const session = await client.sessions.create(model, { cwd });
  const script = "[[permission deploy]] [[result]]";
  const waiting = await session.send(script);
  const request = await first(waiting.requests());
  const behind = await session.send(script, { onRequest: () => true });
  await behind.snapshot();
  assert.deepEqual(await client.requests.list(session.id), [request]);
  await client.requests.respond(request.id, false);
  assert.deepEqual([await waiting.result(), await behind.result()], ["denied", "allowed"]);

  const onRequest = ({ questions }) => ({ type: "answers", answers: { [questions[0].id]: ["pear"] } });
  assert.equal(await session.ask("[[ask Which? | kiwi | pear]] [[result]]", { onRequest }), "pear");
  await assert.rejects(session.ask(script, { onRequest: () => Promise.reject(new Error("on cue")) }), /on cue/);
  assert.equal((await client.requests.list()).length, 1);
});

test("a team's requests reach its lead's caller", async (t) => {
  const { client, cwd } = await open(t);
  const helper = agent({ name: "helper", harness: scripted({ help: "[[permission deploy]] [[result]]" }) });
  const harness = scripted({ '"allowed"': "[[say deployed]]", go: '[[call agent_run {"agent":"h","prompt":"help"}]]' });
  const lead = agent({ name: "lead", harness, subagents: { h: helper } });
  const task = await client.run(lead, "go", { cwd, onRequest: () => true });
  assert.equal(await task.result(), "deployed");
  assert.deepEqual(
    (await all(client.sessions.list())).map((it) => it.definition),
    ["lead", "helper"],
  );
  assert.equal((await all(client.tasks.list())).length, 2);
});

test("a signal ends a wait and cancels nothing", async (t) => {
  const { client, cwd } = await open(t);
  const task = await client.run(model, `[[gate ${join(cwd, "gate")}]] [[say whole]]`, { cwd });
  const leave = new AbortController();
  const waiting = task.result({ signal: leave.signal });
  await task.snapshot();
  leave.abort(new Error("left"));
  await assert.rejects(waiting, /left/);
  writeFileSync(join(cwd, "gate"), "");
  assert.equal(await (await client.tasks.get(task.id)).result(), "whole");
});

test("every method of a session works", async (t) => {
  const { client, cwd } = await open(t);
  const session = await client.sessions.getOrCreate("chat", model, { cwd, env: { PATH: "/bin", UNSET: undefined } });
  await session.setMetadata({ user: "ann" });
  const held = await session.send("[[gate never]]");
  assert.equal((await held.cancel()).state, "cancelled");
  assert.equal(await session.interrupt("discard"), "already_idle");
  const failed = await session.send("[[fail once]]");
  assert.ok((await failed.wait()).failedAt);
  await failed.retry();
  assert.match(await failed.result(), /continu/i);
  await assert.rejects(session.fork(), { code: "unsupported_operation" });
  await assert.rejects(session.configure({ model: "other" }), { name: "SupermuxError" });
  await session.close("shutdown");
  await assert.rejects((await client.sessions.get("chat")).resume(), { code: "environment_required" });
  await session.resume();
  assert.deepEqual((await session.snapshot()).metadata, { user: "ann" });
  await session.close("shutdown");
  await session.forget();
  await assert.rejects(session.snapshot(), { code: "session_not_found" });
});
