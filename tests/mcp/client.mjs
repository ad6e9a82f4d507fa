// client.mjs MODULES ARGUMENT...: the official SDK's client, connected to monitor-mcp. It takes a
// request on each line, {id, name, arguments} or {cancel}, and prints each answer as it comes.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [modules, ...args] = process.argv.slice(2);
const load = createRequire(`${modules}/`);
const { Client } = load("@modelcontextprotocol/client");
const { StdioClientTransport } = load("@modelcontextprotocol/client/stdio");

const print = (value) => console.log(JSON.stringify(value));
const client = new Client({ name: "tests", version: "1" });
await client.connect(new StdioClientTransport({ command: "monitor-mcp", args, env: process.env }));
print(await client.listTools());

const calls = new Map();
for await (const line of createInterface({ input: process.stdin })) {
  const { id, cancel, ...call } = JSON.parse(line);
  if (cancel) {
    calls.get(cancel).abort();
    continue;
  }
  calls.set(id, new AbortController());
  client.callTool(call, { signal: calls.get(id).signal }).then(
    (result) => print({ id, ...result }),
    (error) => print({ id, error: String(error) }),
  );
}
await client.close();
