// A small, sound server on the TypeScript SDK. Each argument switches on one bug.
// NODE_PATH must lead to the SDK.
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Server } = require("@modelcontextprotocol/sdk/server/index.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { CallToolRequestSchema, ListToolsRequestSchema } = require("@modelcontextprotocol/sdk/types.js");
const { z } = require("zod");

const bug = (name) => process.argv.includes(name);
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
const never = () => new Promise(() => {});
const kept = [];
let notes = [];
let current;
let locked = false;

function crash(message) {
  setImmediate(() => {
    throw new Error(message);
  });
  return never();
}

const tools = {
  greet: {
    input: { name: z.string(), loud: z.boolean().optional() },
    run({ name }) {
      if (bug("crash-empty") && name === "") return crash("no first letter");
      if (bug("crash-long") && name.length > 100) return crash("buffer too small");
      if (bug("slow-exit") && name.length > 40_000) process.stdin.once("end", () => setTimeout(() => {}, 60_000));
      if (bug("noise")) console.log("greeting someone");
      return text(`Hello, ${name}`);
    },
  },
  repeat: {
    input: { word: z.string().max(20), times: z.number().int().min(0).max(50) },
    run({ word, times }) {
      if (bug("hang") && times === 0) return never();
      while (bug("spin") && times === 50);
      return text(word.repeat(times));
    },
  },
  count: {
    input: { items: z.array(z.string()) },
    output: { count: z.number() },
    run({ items }) {
      if (bug("crash-late") && items.length === 0) setTimeout(() => crash("no first item"), 30);
      if (bug("no-output")) return text(items.length);
      return { ...text(items.length), structuredContent: { count: bug("bad-output") ? `${items.length}` : items.length } };
    },
  },
  draw: {
    input: { kind: z.enum(["text", "image"]) },
    async run({ kind }) {
      if (bug("deadlock") && locked) return never();
      locked = true;
      await sleep(1);
      locked = false;
      if (kind === "text") return text("*");
      return { content: [{ type: "image", data: "R0lGODlh", mimeType: bug("bad-result") ? undefined : "image/gif" }] };
    },
  },
  lookup: {
    input: { key: z.string() },
    async run({ key }) {
      current = key;
      await sleep(1);
      return text(`value of ${bug("race") ? current : key}`);
    },
  },
  wait: {
    input: { ms: z.number().min(0).max(1000) },
    async run({ ms }, signal) {
      if (bug("block")) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      else await sleep(ms, null, { signal }).catch(() => bug("crash-cancel") && crash("aborted"));
      return text("done");
    },
  },
  // Its answers vary, which is no bug.
  status: {
    input: {},
    run() {
      if (bug("leak-memory")) kept.push(Buffer.alloc(256 << 10, 1));
      if (bug("leak-descriptors")) kept.push(fs.openSync(__filename));
      if (bug("leak-children")) spawn("sleep", ["600"], { stdio: "ignore" }).unref();
      if (bug("leak-timer")) setInterval(() => {}, 60_000);
      return text(Math.random() < 0.05 ? "busy" : "idle");
    },
  },
  notes: { input: {}, run: () => text(notes.join("\n")) },
  note: {
    input: { note: z.string().max(100) },
    writes: true,
    async run({ note }) {
      const before = notes;
      await sleep(1);
      notes = [...(bug("lost-write") ? before : notes), note].slice(-20);
      return text("saved");
    },
  },
  wipe: { input: {}, writes: true, run: () => crash("this tool must not be called") },
};

const server = new Server({ name: "sample", version: "1" }, { capabilities: { tools: {} } });

server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: Object.entries(tools).map(([name, tool]) => {
    const inputSchema = z.toJSONSchema(z.object(tool.input));
    if (bug("bad-schema") && name === "lookup") inputSchema.properties.key.minLength = "1";
    const outputSchema = tool.output && z.toJSONSchema(z.object(tool.output));
    return { name, inputSchema, outputSchema, annotations: { readOnlyHint: !tool.writes } };
  }),
}));

server.setRequestHandler(CallToolRequestSchema, ({ params }, { signal }) => {
  const tool = tools[params.name];
  if (bug("crash-malformed") && params.name === "lookup" && params.arguments?.key === null) return crash("null has no length");
  const parsed = z.object(tool.input).safeParse(params.arguments ?? {});
  return parsed.success ? tool.run(parsed.data, signal) : { ...text(z.prettifyError(parsed.error)), isError: true };
});

if (bug("ignore-eof")) setInterval(() => {}, 60_000);
if (bug("orphan")) spawn("sleep", ["600"], { stdio: "ignore" }).unref();
server.connect(new StdioServerTransport());
