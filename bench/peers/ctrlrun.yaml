schema: ctrlrun.policy/v2

actions:
  mcp.bench.small:
    decision: allow
