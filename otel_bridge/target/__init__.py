"""The `target-invocation-v1` contract, served in process or in front of an agent."""
