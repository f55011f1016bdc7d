# Real providers under a wallet, two budgets and a rate limit.
#
#   export OPENAI_API_KEY=... ANTHROPIC_API_KEY=...
#   bursar dev --config examples/bursar.yaml
#
# `bursar dev` prints a key of its own. For `bursar sidecar`, add one:
#
#   bursar key create my-app >> examples/bursar.yaml
apiVersion: bursar.dev/v1alpha1
kind: Provider
metadata:
  name: openai
spec:
  type: openai
  credentials: { env: OPENAI_API_KEY }
  # Clients may request these models by the provider's own names, at catalogue prices.
  models: ["gpt-*", "text-embedding-*"]
---
apiVersion: bursar.dev/v1alpha1
kind: Provider
metadata:
  name: anthropic
spec:
  type: anthropic
  credentials: { env: ANTHROPIC_API_KEY }
  models: ["claude-*"]
---
# Clients request "smart". If the first endpoint fails, the second is the fallback.
apiVersion: bursar.dev/v1alpha1
kind: Model
metadata:
  name: smart
spec:
  maxOutputTokens: 4096
  endpoints:
    - { provider: openai, model: gpt-5.4 }
    - { provider: anthropic, model: claude-sonnet-4-5 }
---
apiVersion: bursar.dev/v1alpha1
kind: Wallet
metadata:
  name: wallet
spec:
  credits:
    - { id: first-top-up, amount: 100 }
---
apiVersion: bursar.dev/v1alpha1
kind: Budget
metadata:
  name: monthly
spec:
  amount: 50
  period: month
---
apiVersion: bursar.dev/v1alpha1
kind: Budget
metadata:
  name: daily-per-key
spec:
  amount: 5
  period: day
  scope: Key
---
apiVersion: bursar.dev/v1alpha1
kind: RateLimit
metadata:
  name: per-key
spec:
  scope: Key
  requests: { limit: 600, per: minute }
  tokens: { limit: 200000, per: minute }
