# Any option of `agent run` can be a key here. This file counts only when named with --config.
model: anthropic:claude-opus-5-5
policy: policy.yaml
timeout: 15m
token_budget: 2000000
