// Makes the calls of a job with the TypeScript SDK, and prints what it saw. Usage: node typescript_sdk.mjs JOB
const { url, token, major, era, calls } = JSON.parse(process.argv[2]);
const info = { name: "typescript", version: "1" };
const capabilities = { elicitation: { form: {} } };

async function version1() {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
  return [new Client(info, { capabilities }), StreamableHTTPClientTransport, ElicitRequestSchema];
}

async function version2() {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const versionNegotiation = { mode: era === "2026" ? "auto" : "legacy" };
  return [new Client(info, { capabilities, versionNegotiation }), StreamableHTTPClientTransport, "elicitation/create"];
}

const [client, Transport, elicitation] = await (major === 1 ? version1() : version2());
const prompts = [];
let reply;
client.setRequestHandler(elicitation, async ({ params }) => {
  prompts.push(params.message);
  return reply;
});
const transport = new Transport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } });
await client.connect(transport);

// Once it has listed the tools, the SDK holds each result to its output schema.
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const call of calls) {
  reply = call.reply;
  results.push(await client.callTool({ name: call.name, arguments: call.arguments }));
}
console.log(JSON.stringify({ version: transport.protocolVersion, tools, prompts, results }));
await client.close();
