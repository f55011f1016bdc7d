/** The environment variables that point an app's SDKs and agents at its sidecar. */

import type { V1Container, V1EnvVar } from '@kubernetes/client-node';

export const KEY_VARIABLE = 'BURSAR_API_KEY';

const LOOPBACK_HOSTS = ['127.0.0.1', 'localhost'];
const NO_PROXY_NAMES = ['NO_PROXY', 'no_proxy'];

function buildClientVariables(port: number, key: string): Record<string, string> {
  const url = `http://127.0.0.1:${port}`;
  return {
    BURSAR_URL: url,
    [KEY_VARIABLE]: key,
    OPENAI_BASE_URL: `${url}/v1`,
    // LangChain prefers OPENAI_API_BASE and ANTHROPIC_API_URL.
    OPENAI_API_BASE: `${url}/v1`,
    OPENAI_API_KEY: key,
    CODEX_API_KEY: key,
    // The Agents SDK would send its traces, and the key, directly to OpenAI.
    OPENAI_AGENTS_DISABLE_TRACING: '1',
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_URL: url,
    ANTHROPIC_API_KEY: key,
  };
}

/** Merges the client variables into the container's `env`, and lists the names that it overwrote. Idempotent. */
export function buildAppEnv(app: V1Container, port: number, key: string): { env: V1EnvVar[]; replaced: string[] } {
  const appEnv = app.env ?? [];
  const injected = buildClientVariables(port, key);
  // The SDK sends ANTHROPIC_AUTH_TOKEN as a bearer token, which the sidecar would read as the key.
  if (appEnv.some(({ name }) => name === 'ANTHROPIC_AUTH_TOKEN')) injected.ANTHROPIC_AUTH_TOKEN = key;
  const isInjected = ({ name }: V1EnvVar): boolean => Object.hasOwn(injected, name);
  const retained = appEnv.filter((variable) => !isInjected(variable));
  const replaced = appEnv.filter((variable) => isInjected(variable) && variable.value !== injected[variable.name]);
  // Injected variables come first, so that the app's variables can refer to them, as in $(OPENAI_BASE_URL).
  const env: V1EnvVar[] = Object.entries(injected).map(([name, value]) => ({ name, value }));
  env.push(...addLoopbackToNoProxy(retained, Boolean(app.envFrom?.length)));
  return { env, replaced: replaced.map(({ name }) => name) };
}

/** Clients read either NO_PROXY or no_proxy, so both are set to the app's hosts plus loopback. */
function addLoopbackToNoProxy(env: V1EnvVar[], hasEnvFrom: boolean): V1EnvVar[] {
  const otherEnv = env.filter(({ name }) => !NO_PROXY_NAMES.includes(name));
  const noProxyEnv = env.filter(({ name }) => NO_PROXY_NAMES.includes(name));
  // The kubelet expands $(NAME) from envFrom and earlier entries. An unset reference stays literal and matches no host.
  const hosts = noProxyEnv.length === 0 && hasEnvFrom ? NO_PROXY_NAMES.map((name) => `$(${name})`) : [];
  for (const { name, value = '', valueFrom } of noProxyEnv) {
    if (valueFrom) otherEnv.push({ name: `BURSAR_APP_${name}`, valueFrom });
    hosts.push(...(valueFrom ? [`$(BURSAR_APP_${name})`] : value.split(',')));
  }
  // `*` matches every host only when it is the whole value.
  const value = hosts.includes('*') ? '*' : [...new Set([...hosts, ...LOOPBACK_HOSTS])].filter(Boolean).join(',');
  return [...otherEnv, ...NO_PROXY_NAMES.map((name) => ({ name, value }))];
}
