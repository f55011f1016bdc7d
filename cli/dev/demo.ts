/** The config that `bursar dev` serves without a file, and example requests that demonstrate it. */

/** A separate namespace, so that simulated spend never mixes with the real spend of `bursar dev --config`. */
export const DEMO_NAMESPACE = 'simulated';

/** The ledger persists across restarts, so the RateLimit and idempotency key of the examples include `runId`. */
export function buildDemoConfig(simulatorUrl: string, runId: string): string {
  const formatResource = (kind: string, name: string, ...spec: string[]): string =>
    `apiVersion: bursar.dev/v1alpha1\nkind: ${kind}\nmetadata: {name: ${name}}\nspec:\n  ${spec.join('\n  ')}\n`;
  const formatModel = (name: string, price: string): string =>
    formatResource(
      'Model',
      name,
      'maxOutputTokens: 1000',
      `endpoints: [{provider: simulator, model: ${name}, price: ${price}}]`,
    );

  return [
    '# Edit this file to try other limits. `bursar dev` overwrites it at each start.\n',
    formatResource(
      'Provider',
      'simulator',
      'type: openai',
      `baseUrl: ${simulatorUrl}`,
      'models: ["*"]',
      'fallbackPrice: {input: 1, output: 4}',
    ),
    formatModel('simulated', '{input: 1, output: 4}'),
    formatModel('simulated-scarce', '{input: 1, output: 4}'),
    formatModel('simulated-costly', '{input: 100, output: 400}'),
    formatResource('Wallet', 'wallet', 'credits: [{id: play-money, amount: 1000}]'),
    formatResource('Budget', 'daily', 'amount: 25', 'period: day'),
    formatResource('Budget', 'costly-model', 'amount: 0.10', 'period: day', 'models: [simulated-costly]'),
    formatResource('RateLimit', 'per-key', 'scope: Key', 'requests: {limit: 600, per: minute}'),
    formatResource('RateLimit', `scarce-${runId}`, 'requests: {limit: 1, per: hour}', 'models: [simulated-scarce]'),
  ].join('---\n');
}

/** The printed comments contain no quotes or brackets, because some interactive shells do not recognize comments. */
export function formatExampleRequests(baseUrl: string, key: string, runId: string): string {
  const formatRequest = (comment: string, model: string, idempotencyKey?: string): string => {
    const body = JSON.stringify({ model, messages: [{ role: 'user', content: 'Hello' }] });
    const headers = [`Authorization: Bearer ${key}`, 'Content-Type: application/json'];
    if (idempotencyKey) headers.push(`Idempotency-Key: ${idempotencyKey}`);
    const flags = headers.map((header) => `-H '${header}'`).join(' ');
    return `# ${comment}\ncurl -i -w '\\n' ${baseUrl}/chat/completions ${flags} -d '${body}'\n\n`;
  };
  return [
    formatRequest('200: a success, with its price in X-Bursar-Cost', 'simulated-scarce', `hello-${runId}`),
    formatRequest('200 again: the same Idempotency-Key gets a free replay', 'simulated-scarce', `hello-${runId}`),
    formatRequest('429: a new request, but this model allows one per hour', 'simulated-scarce'),
    formatRequest('402: this request could cost more than its budget has left', 'simulated-costly'),
  ].join('');
}
