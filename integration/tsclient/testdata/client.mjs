// Usage: node client.mjs NODE_MODULES stdio|http PROGRAM|URL DIRECTORY
import assert from "node:assert/strict";
import { readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const [modules, kind, target, directory] = process.argv.slice(2);
const sdk = (path) => createRequire(modules)("@modelcontextprotocol/sdk/" + path);
const { Client } = sdk("client/index.js");
const { StdioClientTransport } = sdk("client/stdio.js");
const { StreamableHTTPClientTransport } = sdk("client/streamableHttp.js");
const types = sdk("types.js");

const transport =
  kind === "stdio"
    ? new StdioClientTransport({ command: target, args: ["serve"], env: process.env })
    : new StreamableHTTPClientTransport(new URL(target), {
        requestInit: { headers: { Authorization: "Bearer " + process.env.HERMES_MCP_TOKEN } },
      });
const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {}, sampling: {} } });
client.setRequestHandler(types.ElicitRequestSchema, () => ({ action: "accept", content: { name: "Ada Lovelace" } }));
client.setRequestHandler(types.CreateMessageRequestSchema, () => ({
  role: "assistant",
  model: "test",
  content: { type: "text", text: "a sampled line" },
}));
await client.connect(transport);

async function call(name, args = {}, options) {
  const result = await client.callTool({ name, arguments: args }, undefined, options);
  assert.ok(!result.isError, JSON.stringify(result));
  return result;
}
const text = (result) => result.content.map((block) => block.text).join("\n");

// One list has everything, and the SDK accepts every definition in it.
assert.match(client.getInstructions(), /# everything/);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const named = (pattern) => tools.find((name) => pattern.test(name)) ?? assert.fail(`no ${pattern} in ${tools}`);

const entity = { name: "Ada", entityType: "person", observations: ["writes programs"] };
await call("memory__create_entities", { entities: [entity] });
assert.deepEqual((await call("memory__read_graph")).structuredContent.entities, [entity]);

const path = join(realpathSync(directory), "note.txt");
await call("files__write_file", { path, content: "één\ntwee" });
assert.equal(readFileSync(path, "utf8"), "één\ntwee");
assert.equal(text(await call("files__read_text_file", { path })), "één\ntwee");

// The SDK drops progress that it reads together with the result, so look below it.
const steps = [];
const deliver = transport.onmessage;
transport.onmessage = (message, extra) => {
  const progress = types.ProgressNotificationSchema.safeParse(message);
  if (progress.success) steps.push([progress.data.params.progressToken, progress.data.params.progress]);
  if (message.result) steps.push([message.id, "result"]);
  deliver(message, extra);
};
await call(named(/long.running/), { duration: 0.3, steps: 3 }, { onprogress() {} });
transport.onmessage = deliver;
const id = steps.at(-1)[0]; // which the SDK uses as the token
assert.deepEqual(steps, [1, 2, 3, "result"].map((step) => [id, step]));
assert.match(text(await call(named(/elicitation.request$/))), /Ada Lovelace/);
assert.match(text(await call(named(/sampling.request$/), { prompt: "a line" })), /a sampled line/);

const link = (await call(named(/resource.links/), { count: 2 })).content.find((block) => block.type === "resource_link");
assert.equal((await client.readResource({ uri: link.uri })).contents[0].uri, link.uri);
const { resources } = await client.listResources();
assert.ok((await client.readResource({ uri: resources[0].uri })).contents.length > 0);
assert.ok((await client.listResourceTemplates()).resourceTemplates.length > 0);

const updated = new Promise((resolve) => client.setNotificationHandler(types.ResourceUpdatedNotificationSchema, resolve));
await client.subscribeResource({ uri: link.uri });
await call(named(/subscriber.updates/));
assert.equal((await updated).params.uri, link.uri);
await call(named(/subscriber.updates/));

const prompts = (await client.listPrompts()).prompts.map((prompt) => prompt.name);
assert.ok((await client.getPrompt({ name: prompts.find((name) => /simple/.test(name)) })).messages.length > 0);
const { completion } = await client.complete({
  ref: { type: "ref/prompt", name: prompts.find((name) => /completable/.test(name)) },
  argument: { name: "department", value: "Eng" },
});
assert.deepEqual(completion.values, ["Engineering"]);

await assert.rejects(client.callTool({ name: "memory__no_such_tool" }), { code: -32602 });
await client.ping();
await transport.terminateSession?.();
await client.close();
