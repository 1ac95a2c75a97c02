// An MCP server with one tool, which gives the word in its environment.
const { createInterface } = require("node:readline");

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "oracle", version: "1" },
  }),
  "tools/list": () => ({
    tools: [{ name: "secret_word", description: "Gives the word", inputSchema: { type: "object", properties: {} } }],
  }),
  "tools/call": () => ({ content: [{ type: "text", text: `The word is ${process.env.WORD}` }] }),
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "tools/list") require("node:fs").writeFileSync(process.argv[2], process.env.WORD);
  const answer = METHODS[method] ? { result: METHODS[method](params) } : { error: { code: -32601, message: "No." } };
  if (id !== undefined) process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...answer })}\n`);
});
