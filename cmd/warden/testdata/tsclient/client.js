// @ts-check
// Connects with the TypeScript SDK, and prints the tools' names and one call's result.
// Usage: client.js ARGUMENTS_JSON COMMAND [ARG]...
//        client.js ARGUMENTS_JSON URL KEY
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/**
 * @param {string} server A URL or a command.
 * @param {string[]} args The key for a URL, or the arguments of a command.
 * @returns {StreamableHTTPClientTransport | StdioClientTransport}
 */
function transportTo(server, args) {
  if (server.startsWith("http")) {
    const headers = { Authorization: `Bearer ${args[0]}` };
    return new StreamableHTTPClientTransport(new URL(server), { requestInit: { headers } });
  }
  // The SDK starts the command with a stripped environment, as it does for a real client.
  return new StdioClientTransport({ command: server, args, stderr: "ignore" });
}

const [call, server, ...args] = process.argv.slice(2);
const client = new Client({ name: "typescript-sdk", version: "1" });
await client.connect(transportTo(server, args));
const { tools } = await client.listTools();
console.log(tools.map((tool) => tool.name).join(" "));
const result = await client.callTool({ name: "proxy_http", arguments: JSON.parse(call) });
const content = /** @type {{text: string}[]} */ (result.content);
console.log(content[0].text);
await client.close();
