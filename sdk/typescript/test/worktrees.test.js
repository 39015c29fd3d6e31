import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { model, open } from "./support.js";

test("a worktree is reviewed, rewound, merged and discarded", async (t) => {
  const data = mkdtempSync(join(tmpdir(), "supermux-data-"));
  t.after(() => rmSync(data, { recursive: true }));
  Object.assign(process.env, { XDG_DATA_HOME: data, GIT_CONFIG_GLOBAL: "/dev/null" });
  const { client, cwd } = await open(t);
  execSync("git init -q && git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m Begin", { cwd });
  const session = await client.sessions.create(model, { cwd, worktree: true });
  const task = await session.send("hello");
  await task.result();
  writeFileSync(join((await session.snapshot()).worktree.path, "new"), "text\n");

  assert.match((await session.diff()).patch, /\+text/);
  assert.deepEqual((await session.diff({ taskId: task.id, stat: true })).files, []);
  assert.equal((await session.rewind(task.id)).diffstat.files, 0);
  assert.equal((await session.undoRewind()).diffstat.files, 1);
  await assert.rejects(session.discard(), { code: "unmerged_work" });
  assert.equal((await session.merge({ check: ["test", "-e", "new"] })).commits, 1);
  await session.discard();
  assert.equal(readFileSync(join(cwd, "new"), "utf8"), "text\n");
});
