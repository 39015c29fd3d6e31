import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { connect, tool } from "supermux";

import { latch, model, open } from "./support.js";

/** A sandbox behind a stand-in for ssh, which prints a banner and notes its pid. */
async function far(t) {
  const box = await open(t);
  const [home, ssh] = [dirname(box.cwd), join(box.cwd, "ssh")];
  const variables = `HOME='${home}' PATH='${dirname(resolve(model.command[0]))}:/usr/bin:/bin' SUPERMUX_STATE_DIR='${box.stateDir}'`;
  writeFileSync(ssh, `shift; echo $$ >'${home}/pid'; echo Welcome; exec env -i ${variables} sh -c "$*"`);
  process.env.SUPERMUX_SSH = `sh '${ssh}'`;
  return { ...box, home, ssh };
}

test("a tool runs once here while the line drops and the coordinator dies", async (t) => {
  const { home } = await far(t);
  const [began, mayEnd, calls] = [latch(), latch(), []];
  const run = async () => (calls.push(1), began.open(), await mayEnd.opened, "kiwi");
  const tools = [tool({ name: "lookup", description: "Looks it up", run })];
  const client = await connect({ host: "box" });
  const task = await client.run(model, "[[call lookup]] [[result]]", { cwd: "~/work", tools, approve: "all" });
  await began.opened;
  process.kill(Number(readFileSync(join(home, "pid"), "utf8")), "SIGKILL");
  mayEnd.open();
  assert.match(await task.result(), /kiwi/);
  process.kill(client.coordinator.pid, "SIGKILL");
  assert.equal(await task.session.ask("[[say again]]"), "again");
  assert.deepEqual(calls, [1]);
  await client.call("host.close", { mode: "detach" });
  await assert.rejects(task.session.ask("too late"), { code: "core_closed" });
  await client.close();
});

test("variables and the directory stay here, and a script ends by itself", async (t) => {
  const { home, ssh, cwd } = await far(t);
  const command = ["sh", "-c", 'echo "$HOME:$TOKEN" >seen && exec "$@"', "sh", ...model.command];
  const script = `
    import { connect } from "supermux";
    const client = await connect({ pipe: ["sh", process.argv[1], "box", "supermux", "proxy"] });
    await client.ask("demo", "hi").catch((error) => console.log(error.code));
    await client.ask("demo", "hi", { cwd: "work", command: ${JSON.stringify(command)} });`;
  const env = { ...process.env, TOKEN: "of-the-caller" };
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, ssh], { env });
  assert.deepEqual([stdout, readFileSync(join(cwd, "seen"), "utf8")], ["invalid_input\n", `${home}:\n`]);
});

test("what cannot be reached says why", async (t) => {
  const { ssh, cwd } = await far(t);
  await assert.rejects(connect({ host: "box", stateDir: "other", start: false }), { code: "coordinator_unavailable" });
  await assert.rejects(connect({ host: "-oProxyCommand=false" }), { code: "invalid_input", message: /dash/ });
  await assert.rejects(connect({ host: "box", program: join(cwd, "missing") }), { code: "startup_failed" });
  writeFileSync(ssh, "echo 'me@box: Permission denied (publickey).' >&2; exit 255");
  await assert.rejects(connect({ host: "box" }), { code: "host_login_refused", message: /Permission denied/ });
});
