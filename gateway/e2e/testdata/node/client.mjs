// A client built on the TypeScript SDK, for node_test.go to steer. Its argument
// says how to connect. It prints the list of tools, and then answers each line
// {name, arguments} with a line {result} or {thrown}.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const { url, command, args, confirms } = JSON.parse(process.argv[2]);

function transport() {
  if (command) return new StdioClientTransport({ command, args, env: process.env });
  const Transport = url.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport;
  return new Transport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${process.env.MCP_AUTH_TOKEN}` } } });
}

const client = new Client({ name: "e2e", version: "1" }, { capabilities: confirms ? { elicitation: {} } : {} });
if (confirms) client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { confirm: true } }));
await client.connect(transport());

// The SDK checks results only against schemas that it has listed.
console.log(JSON.stringify(await client.listTools()));
for await (const line of createInterface({ input: process.stdin })) {
  const answer = await client.callTool(JSON.parse(line), undefined, { onprogress() {} }).then(
    (result) => ({ result }),
    (error) => ({ thrown: String(error) }),
  );
  console.log(JSON.stringify(answer));
}
await client.close();
