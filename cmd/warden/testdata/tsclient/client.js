// Connects with the TypeScript SDK, and prints the tools' names and one call's result.
// Usage: client.js ARGUMENTS_JSON COMMAND [ARG]...    which starts with a stripped environment, as it does by default
//        client.js ARGUMENTS_JSON URL KEY
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [call, target, ...args] = process.argv.slice(2);
const client = new Client({ name: "typescript-sdk", version: "1" });
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${args[0]}` } } })
    : new StdioClientTransport({ command: target, args, stderr: "ignore" }),
);
const { tools } = await client.listTools();
console.log(tools.map((tool) => tool.name).join(" "));
const result = await client.callTool({ name: "proxy_http", arguments: JSON.parse(call) });
console.log(result.content[0].text);
await client.close();
