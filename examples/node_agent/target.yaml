target:
  id: target-order-desk
  max_concurrent_runs: 16
  http:
    url: http://127.0.0.1:${env:PORT:-3000}/
    request: {prompt: "{{input}}"}
    answer: text
