// The host of tests/real/sdk.rs: tool.js AGENT PROMPT

import { connect, tool } from "supermux";
import { z } from "zod";

const add = tool({
  name: "add",
  description: "Adds two numbers",
  input: z.object({ a: z.number(), b: z.number() }),
  run: ({ a, b }, call) => `${a + b} for ${call.metadata}`,
});
const onRequest = (request) => {
  console.log(`${request.server}/${request.tool}`);
  return true;
};
const [agent, prompt] = process.argv.slice(2);
const client = await connect();
console.log(await client.ask(agent, prompt, { tools: [add], metadata: "ann", onRequest }));
