import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { promisify } from "node:util";

import { openrpcDocument } from "@open-rpc/meta-schema";
import Ajv from "ajv";
import { connect } from "supermux";

import { all, first, model, open } from "./support.js";

const description = JSON.parse(readFileSync(new URL("../../../docs/openrpc.json", import.meta.url)));

test("what cannot be connected to says why", async (t) => {
  const { cwd } = await open(t);
  const stateDir = join(cwd, "other");
  await assert.rejects(connect({ stateDir, start: false }), { code: "coordinator_unavailable" });
  await assert.rejects(connect({ stateDir, program: join(cwd, "missing") }), { code: "startup_failed" });
});

test("a coordinator that dies is replaced, and one that is stopped is not", async (t) => {
  const { client, cwd } = await open(t);
  const task = await client.run(model, "[[gate never]]", { cwd, key: "once" });
  const { pid, storeId } = client.coordinator;
  process.kill(pid, "SIGKILL");
  assert.equal((await client.run(model, "[[gate never]]", { cwd, key: "once" })).id, task.id);
  assert.deepEqual([client.coordinator.pid === pid, client.coordinator.storeId], [false, storeId]);

  const waiting = assert.rejects(task.result(), { code: "core_closed" });
  await client.call("host.close", { mode: "detach" });
  await waiting;
});

test("a script ends by itself, though its session has tools and stays open", async (t) => {
  const { stateDir, cwd } = await open(t);
  const script = `
    import { connect, tool } from "supermux";
    const client = await connect({ stateDir: process.argv[1] });
    const tools = [tool({ name: "idle", description: "Is never called", run: () => "" })];
    await client.sessions.create("demo", { cwd: process.argv[2], tools });
    console.log("done");`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, stateDir, cwd]);
  assert.equal(stdout, "done\n");
});

test("a lost call is repeated under the same key, and newer event kinds are passed over", async (t) => {
  const { cwd } = await open(t);
  const [socket, program, keys] = [join(cwd, "s"), join(cwd, "program"), []];
  const line = JSON.stringify({ features: ["inlineDefinitions"], stateDir: cwd, callerLimits: "" });
  writeFileSync(program, `#!/bin/sh\necho '${line}'\n`, { mode: 0o755 });
  writeFileSync(join(cwd, "coordinator.json"), JSON.stringify({ socket, token: "t" }));
  const server = createServer((connection) => {
    createInterface(connection).on("line", (text) => {
      const { id, method, params } = JSON.parse(text);
      if (method === "sessions.run" && keys.push(params.options.key) === 1) return connection.destroy();
      const result = { taskId: "t", events: [{ kind: "from-the-future" }, { kind: "turn-start" }], ended: true };
      connection.write(`${JSON.stringify({ id, result })}\n`);
    });
  });
  await once(server.listen(socket), "listening");
  const client = await connect({ program });
  t.after(() => (client.close(), server.close()));
  assert.deepEqual(await all(await client.run("demo", "hi")), [{ kind: "turn-start" }]);
  assert.deepEqual([keys.length, typeof keys[0], keys[0]], [2, "string", keys[1]]);
});

test("the description is OpenRPC, and is true of what the coordinator says", async (t) => {
  const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false });
  // The meta-schema refers to a copy of JSON Schema's own, which Ajv has built in.
  const meta = JSON.stringify(openrpcDocument)
    .replaceAll(/\{"\$ref":"https:..meta.json-schema.tools[^"]*\$ref"\}/g, '{"type":"string"}')
    .replaceAll(/https:..meta.json-schema.tools\/?/g, "http://json-schema.org/draft-07/schema");
  assert.ok(ajv.validate(JSON.parse(meta), description), ajv.errorsText());

  const { client, cwd } = await open(t);
  const task = await client.run(model, "[[permission deploy]] [[say done]]", { cwd });
  const [{ id: requestId }, taskId, sessionId] = [await first(task.requests()), task.id, task.session.id];
  ajv.addSchema(description, "api");
  for (const [method, params] of [
    ["requests.list", {}],
    ["tasks.get", { taskId }],
    ["requests.respond", { requestId, answer: { type: "allow" } }],
    ["tasks.waitAny", { taskIds: [taskId] }],
    ["sessions.list", {}],
    ["events.read", { sessionId, query: { native: true } }],
    ["events.all", { after: 0 }],
    ["agents.list", { cwd }],
    ["accounts.list", {}],
  ]) {
    const index = description.methods.findIndex(({ name }) => name === method);
    const fits = ajv.validate({ $ref: `api#/methods/${index}/result/schema` }, await client.call(method, params));
    assert.ok(fits, `${method}: ${ajv.errorsText()}`);
  }
});
