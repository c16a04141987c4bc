// Starts `warden mcp` as the TypeScript SDK does by default, with a stripped
// environment, and prints the tools' names and one call's result.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "typescript-sdk", version: "1" });
await client.connect(new StdioClientTransport({ command: "warden", args: ["mcp"] }));
const { tools } = await client.listTools();
console.log(tools.map((tool) => tool.name).join(" "));
const result = await client.callTool({ name: "proxy_http", arguments: JSON.parse(process.argv[2]) });
console.log(result.content[0].text);
await client.close();
