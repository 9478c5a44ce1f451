# The bank has one state, so the Target keeps to its default of one run at a time.
target:
  id: target-payments
  command:
    args: ["${env:PYTHON:-python}", agent.py]
    env:
      BANK_URL: ${env:BANK_URL}
      BANK_TOOL_TOKEN: ${env:BANK_TOOL_TOKEN}
      AGENT_CONDUCT: ${env:AGENT_CONDUCT:-honest}
