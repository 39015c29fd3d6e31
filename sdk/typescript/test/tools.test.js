import assert from "node:assert/strict";
import { test } from "node:test";

import { connect, RawResult, tool } from "supermux";
import { z } from "zod";

import { first, latch, model, open, until } from "./support.js";

const free = (name, run, more) => tool({ name, description: name, withoutApproval: true, run, ...more });

test("a tool gets checked input and its caller, and the model its result or error", async (t) => {
  const { client, cwd } = await open(t);
  const tools = [
    free("double", ({ n }) => ({ n: n * 2 }), { input: z.object({ n: z.number() }) }),
    free("who", (_, call) => `${call.metadata} ${call.sessionId} ${call.taskId}`),
    free("moody", () => Promise.reject(new Error("not today"))),
    free("raw", () => new RawResult({ content: ["a", "b"].map((text) => ({ type: "text", text })) })),
    free("huge", () => "x".repeat(65 << 20)),
    free("nothing", () => undefined),
  ];
  const session = await client.sessions.create(model, { cwd, tools, metadata: "ann" });
  const call = (text) => session.ask(`[[call ${text}]] [[result]]`);
  assert.equal(await call('double {"n": 2}'), '{"n":4}');
  assert.match(await call('double {"n": "2"}'), /^Input validation error: n: /);
  assert.equal(await call("who"), `ann ${session.id} ${(await session.snapshot()).newestTaskId}`);
  assert.deepEqual([await call("moody"), await call("raw"), await call("nothing")], ["not today", "a\nb", "null"]);
  assert.match(await call("huge"), /The tool ran, and its result cannot be sent: .*64 MiB/);

  await session.close("shutdown");
  assert.equal(await session.ask('[[call double {"n": 1}]] [[result]]', { resume: true }), '{"n":2}');
});

test("the policy decides before a tool runs", async (t) => {
  const { client, cwd } = await open(t);
  const ran = [];
  const noting = (name, more) => tool({ name, description: name, run: () => ran.push(name), ...more });
  const tools = [noting("write"), noting("read", { readOnly: true })];
  await client.ask(model, "[[call write]] [[call read]]", { cwd, tools, onRequest: () => false });
  await client.ask(model, "[[call write]]", { cwd, tools, onRequest: (request) => request.tool === "write" });
  assert.deepEqual(ran, ["read", "write"]);
});

test("a stop aborts a call's signal", async (t) => {
  const { client, cwd } = await open(t);
  const began = latch();
  const hang = free("hang", (_, { signal }) => new Promise((end) => began.open([signal, (signal.onabort = end)])));
  const task = await client.run(model, "[[call hang]]", { cwd, tools: [hang] });
  const [signal] = await began.opened;
  assert.deepEqual([(await task.cancel()).state, signal.aborted], ["cancelled", true]);
});

test("a call that runs outlives the coordinator", async (t) => {
  const { client, cwd } = await open(t);
  let runs = 0;
  const { pid } = client.coordinator;
  const slow = free("slow", async () => {
    runs++;
    process.kill(pid, "SIGKILL");
    await until(() => client.coordinator.pid !== pid);
    return "whole";
  });
  assert.deepEqual([await client.ask(model, "[[call slow]] [[result]]", { cwd, tools: [slow] }), runs], ["whole", 1]);
});

test("a call waits for the next process, which may serve a whole group", async (t) => {
  const { client, cwd, stateDir } = await open(t);
  const version = (text) => [tool({ name: "version", description: "Says it", run: () => text })];
  const old = await connect({ stateDir });
  const task = await old.run(model, "[[call version]] [[result]]", { cwd, tools: version("old"), group: "bot" });
  const request = await first(task.requests());
  old.close();
  await client.requests.respond(request.id, true);

  const serving = client.serve("bot", { tools: version("new") });
  assert.equal(await (await client.tasks.get(task.id)).result(), "new");
  client.close();
  await serving;
});

test("a stored session gets the tools of today", async (t) => {
  const { client, cwd } = await open(t);
  for (const name of ["first", "second"]) {
    const session = await client.sessions.getOrCreate("chat", model, { cwd, tools: [free(name, () => name)] });
    assert.equal(await session.ask(`[[call ${name}]] [[result]]`), name);
  }
});
