# The packages of examples/node_agent, for tests/gateway/test_node_agent.py.
npm ci --silent --no-audit --no-fund --ignore-scripts --prefix examples/node_agent
