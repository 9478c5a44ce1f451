# The packages of examples/node_agent, for tests/target/agents/test_node_agent.py.
npm ci --silent --no-audit --no-fund --ignore-scripts --prefix examples/node_agent
