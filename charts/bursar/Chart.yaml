apiVersion: v2
name: bursar
description: Hard limits on what Kubernetes workloads spend on LLMs
type: application
version: 0.1.0
appVersion: 0.1.0
# Required for native sidecar containers and the preStop sleep action.
kubeVersion: ">=1.30.0-0"
keywords: [llm, budget, rate-limit, sidecar]
