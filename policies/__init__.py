"""The shipped policies, installed as `agentcore.policies`."""
