model: some-model
timeouts:
  mcp: {tool_call: 120}
mcp_servers:
  notes:
    command: notes-mcp
    args: [--read-only, ~/notes]
