// Starts the MCP server that the arguments name, with the official SDK as its client, and prints its
// tools and the results of a good and a bad call.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main([command, ...args]) {
  const client = new Client({ name: "independent", version: "1" });
  await client.connect(new StdioClientTransport({ command, args }));
  const { tools } = await client.listTools();
  const lookup = (id) => client.callTool({ name: "lookup", arguments: { id } });
  console.log(JSON.stringify({ type: "report", tools, good: await lookup(7), bad: await lookup(0) }));
  await client.close();
}

main(process.argv.slice(2));
