import { describe, expect, test } from 'vitest';
import { CHAT_REQUEST, expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { buildCompletion, createErrorHandler, createGatedHandler, sendJson } from '../harness/provider.ts';
import {
  buildApiKey,
  buildBudget,
  buildManifest,
  buildModel,
  buildProvider,
  buildRateLimit,
  buildWallet,
  PRICE,
} from '../harness/resources.ts';
import { type TestSidecar, useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const OTHER_KEY_HEADERS = { authorization: 'Bearer other-key' };
const createUsageHandler =
  (usage, overrides = {}) =>
  (response) =>
    sendJson(response, 200, { ...buildCompletion('Hi', usage), ...overrides });

/** Returns the Wallet's held amount in USD while a request with `fields` is in flight. */
async function measureHold(sidecar: TestSidecar, fields) {
  const gate = createGatedHandler();
  const requestCount = sidecar.upstream.received.length;
  sidecar.upstream.handler = gate;
  const pendingResponse = sidecar.postChat(fields);
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(requestCount + 1));
  const { held } = (await sidecar.getLimits()).wallet;
  gate.open();
  await pendingResponse;
  return Number(held);
}

describe('holds', () => {
  const getRequestBytes = (fields) => Buffer.byteLength(JSON.stringify({ ...CHAT_REQUEST, ...fields }));
  const image = { type: 'image_url', image_url: { url: `data:image/png;base64,${'A'.repeat(100_000)}` } };

  test.each([
    ['one token per request byte, plus the output cap', { user: '北京' }, 0, 100],
    ['the cap for each choice', { n: 3 }, 0, 300],
    ['the larger of two caps', { max_completion_tokens: 40 }, 0, 100],
    ['16,384 tokens if no output cap is set', { max_tokens: undefined }, 0, 16_384],
    [
      'a fixed bound per image',
      { messages: [{ role: 'user', content: [image] }] },
      50_000 - image.image_url.url.length,
      100,
    ],
    ["the provider's tool-use system prompt", { tools: [{ type: 'function', function: { name: 'f' } }] }, 1024, 100],
  ])('cover %s', async (_name, fields, extraInputTokens, outputTokens) => {
    const expected = ((getRequestBytes(fields) + extraInputTokens) * PRICE.input + outputTokens * PRICE.output) / 1e6;
    expect(await measureHold(await harness.startSidecar(), fields)).toBeCloseTo(expected, 9);
  });

  test('cover the context window for input of unknown size', async () => {
    const sidecar = await harness.startSidecar([buildModel('smart', ['main'], { contextWindow: 200_000 })]);
    const messages = [
      { role: 'user', content: [{ type: 'file', file: { file_data: 'data:application/pdf;base64,AAAA' } }] },
    ];
    expect(await measureHold(sidecar, { messages })).toBe(2.002);
    expect(await measureHold(sidecar, { tools: [{ type: 'openrouter:web_search' }] })).toBe(2.002);
  });

  test("cover a server's chat template that is longer than the request", async () => {
    const sidecar = await harness.startSidecar();
    const usage = { input_tokens: 80, output_tokens: 16 };
    sidecar.upstream.handler = (response) =>
      sendJson(response, 200, { object: 'response', status: 'completed', output: [], usage });
    const response = await sidecar.post('/v1/responses', { model: 'smart', input: 'Hi', max_output_tokens: 16 });
    expect(response.headers.get('x-bursar-cost')).toBe('0.00112');
    expect(await sidecar.sumMetric('bursar_overruns_total')).toBe(0);
  });

  test('cover the most expensive endpoint and rate, and the charge uses the endpoint that responded', async () => {
    const expensiveEndpoint = {
      provider: 'main',
      model: 'expensive',
      price: { input: 100, cacheWrite: 125, output: 200 },
    };
    const sidecar = await harness.startSidecar([
      buildModel('smart', [], { endpoints: [{ provider: 'main', model: 'cheap', price: PRICE }, expensiveEndpoint] }),
    ]);
    expect(await measureHold(sidecar, {})).toBeCloseTo((getRequestBytes({}) * 125 + 100 * 200) / 1e6, 9);
    expect((await sidecar.getLimits()).wallet.balance).toBe('99.9995');
  });

  test('are replaced by a higher actual cost, which counts as an overrun', async () => {
    const sidecar = await harness.startSidecar();
    sidecar.upstream.handler = createUsageHandler({ prompt_tokens: 100_000, completion_tokens: 0 });
    expect((await sidecar.postChat()).headers.get('x-bursar-cost')).toBe('1');
    expect(await sidecar.sumMetric('bursar_overruns_total')).toBe(1);
  });

  test('make a request wait for funds that another request holds', async () => {
    const sidecar = await harness.startSidecar([buildBudget('tight', 0.004)], {
      resourceLimits: { contentionTimeoutMs: 30_000 },
    });
    const gate = createGatedHandler();
    sidecar.upstream.handler = gate;
    const pendingResponses = [sidecar.postChat(), sidecar.postChat()];
    await waitUntil(async () =>
      expect(await sidecar.sumMetric('bursar_ledger_duration_seconds_count')).toBeGreaterThan(5),
    );
    await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
    gate.open();
    expect((await Promise.all(pendingResponses)).map(({ status }) => status)).toEqual([200, 200]);
  });
});

describe('wallets and budgets', () => {
  test('reject every request without a Wallet, and none with an unlimited one', async () => {
    const sidecar = await harness.startSidecar([buildWallet()]);
    expect((await sidecar.postChat({ max_tokens: 2 ** 31 - 1 })).status).toBe(200);
    expect((await sidecar.getLimits()).wallet).toEqual({ balance: null, held: '0' });
    const sidecarWithoutWallet = await harness.startSidecarWith(
      sidecar.manifests.filter(({ kind }) => kind !== 'Wallet'),
    );
    expect((await expectError(sidecarWithoutWallet.postChat(), 402, 'insufficient_funds')).message).toContain(
      'no Wallet',
    );
  });

  test('admit an estimate equal to the remaining budget, and reject a larger one with 402', async () => {
    const sidecar = await harness.startSidecar([buildBudget('monthly', '0.00278', { period: 'month' })]);
    expect((await sidecar.postChat()).status).toBe(200);
    expect((await expectError(sidecar.postChat(), 402, 'budget_exceeded')).message).toBe(
      'budget "monthly" would be exceeded: $0.0005 of $0.00278 is spent and this request could cost up to $0.00278; ' +
        'a smaller max_completion_tokens or max_tokens would lower the estimate',
    );
  });

  test('preserve spend when a credit is added, or the amount or scope of a Budget changes', async () => {
    const sidecar = await harness.startSidecar([buildBudget('b', 1, { scope: 'Key' })]);
    await sidecar.postChat();
    const credits = [
      { id: 'first', amount: 100 },
      { id: 'second', amount: '0.50' },
    ];
    await sidecar.apply(buildBudget('b', 2), buildManifest('Wallet', 'wallet', { credits }));
    expect(await sidecar.getLimits()).toMatchObject({
      wallet: { balance: '100.4995' },
      budgets: [{ amount: '2', spent: '0.0005' }],
    });
  });

  test('count spend per key, and only for the keys and models that they select', async () => {
    const sidecar = await harness.startSidecar([
      buildApiKey('other', 'other-key', {}, { team: 'batch' }),
      buildBudget('each', 1, { scope: 'Key' }),
      buildBudget('batch', 1, { selector: { matchLabels: { team: 'batch' } } }),
      buildBudget('by-alias', 1, { models: ['sm*'] }),
      buildBudget('by-endpoint', 1, { models: ['upstream-*'] }),
      buildBudget('unrelated', 0, { models: ['gpt-*'] }),
    ]);
    for (const headers of [{}, {}, OTHER_KEY_HEADERS]) await sidecar.postChat({}, headers);
    const getSpendByBudget = async (headers) =>
      Object.fromEntries((await sidecar.getLimits(headers)).budgets.map(({ name, spent }) => [name, spent]));
    const sharedSpend = { 'by-alias': '0.0015', 'by-endpoint': '0.0015', unrelated: '0' };
    expect(await getSpendByBudget({})).toEqual({ ...sharedSpend, each: '0.001' });
    expect(await getSpendByBudget(OTHER_KEY_HEADERS)).toEqual({ ...sharedSpend, each: '0.0005', batch: '0.0005' });
  });

  test('warn above a threshold, and do not block with action Warn', async () => {
    const sidecar = await harness.startSidecar([
      buildBudget('soft', 0.0001, { action: 'Warn' }),
      buildBudget('hard', 0.01, { warnAt: [10] }),
    ]);
    const warnings = [];
    for (let index = 0; index < 3; index++)
      warnings.push((await sidecar.postChat()).headers.get('x-bursar-budget-warning'));
    expect(warnings).toEqual([null, 'soft', 'hard, soft']);
  });
});

describe('prices', () => {
  const buildWildcardProvider = (spec) => (origin) => [buildProvider('main', origin, { models: ['*'], ...spec })];

  test("come from the catalogue, with cached tokens at their own rate and the Provider's discount", async () => {
    const sidecar = await harness.startSidecar(buildWildcardProvider({ priceMultiplier: 0.5 }));
    sidecar.upstream.handler = createUsageHandler({
      prompt_tokens: 1000,
      completion_tokens: 100,
      prompt_tokens_details: { cached_tokens: 400 },
    });
    // (600 × $2.50 + 400 × $1.25 + 100 × $10) / 1,000,000 / 2
    expect((await sidecar.postChat({ model: 'gpt-4o' })).headers.get('x-bursar-cost')).toBe('0.0015');
  });

  test('are never treated as zero when unknown', async () => {
    const sidecar = await harness.startSidecar(buildWildcardProvider());
    const { message } = await expectError(sidecar.postChat({ model: 'unlisted-model' }), 422, 'no_eligible_route');
    expect(message).toMatch(/price.*fallbackPrice/);
    await sidecar.apply(buildWallet());
    expect(await sidecar.getRecord(await sidecar.postChat({ model: 'unlisted-model' }))).toMatchObject({
      cost: '0',
      estimated: true,
    });
    await sidecar.apply(buildWallet(), buildBudget('any', 5));
    await expectError(sidecar.postChat({ model: 'unlisted-model' }), 422, 'no_eligible_route');
  });

  test('fall back to fallbackPrice, marked estimated', async () => {
    const sidecar = await harness.startSidecar(buildWildcardProvider({ fallbackPrice: PRICE }));
    expect(await sidecar.getRecord(await sidecar.postChat({ model: 'unlisted-model' }))).toMatchObject({
      cost: '0.0005',
      estimated: true,
    });
  });

  test.each([null, { prompt_tokens: 0, completion_tokens: 0 }, { prompt_tokens: -5, completion_tokens: 'many' }])(
    'apply to estimated token counts if the usage report is %j',
    async (usage) => {
      const sidecar = await harness.startSidecar();
      sidecar.upstream.handler = (response) => sendJson(response, 200, buildCompletion('x'.repeat(40), usage));
      expect(await sidecar.getRecord(await sidecar.postChat())).toMatchObject({
        estimated: true,
        usage: { input: 20, output: 10 },
        cost: '0.0004',
      });
    },
  );
});

describe('rate limit buckets', () => {
  const getRateLimitHeader = (response, name) => response.headers.get(`x-ratelimit-${name}`);

  test('are shared by all sidecars, and set Retry-After', async () => {
    const sidecar = await harness.startSidecar([buildRateLimit('r', { requests: { limit: 2, per: 'day' } })]);
    const otherSidecar = await harness.startSidecarWith(sidecar.manifests, { namespace: sidecar.namespace });
    const firstResponse = await sidecar.postChat();
    expect(
      ['limit', 'remaining', 'reset'].map((name) => getRateLimitHeader(firstResponse, `${name}-requests`)),
    ).toEqual(['2', '1', '12h0m0s']);
    await otherSidecar.postChat();

    const rejection = await sidecar.postChat({ stream: true });
    const { message } = await expectError(rejection, 429, 'rate_limit');
    expect(message).toMatch(/^organization requests limit of 2 per day exceeded; retry in \d+s$/);
    expect(getRateLimitHeader(rejection, 'remaining-requests')).toBe('0');
    expect(Number(rejection.headers.get('retry-after'))).toBe(
      Math.ceil(rejection.headers.get('retry-after-ms') / 1000),
    );
    expect(rejection.headers.get('retry-after') / 3600).toBeCloseTo(12, 1);
  });

  test('refill over time', async () => {
    const sidecar = await harness.startSidecar([buildRateLimit('r', { requests: { limit: 1, per: 'second' } })]);
    await sidecar.postChat();
    await waitUntil(async () => expect((await sidecar.postChat()).status).toBe(200));
  });

  test('report the bucket with the least remaining capacity of each kind in headers, and are separate per key', async () => {
    const sidecar = await harness.startSidecar([
      buildApiKey('other', 'other-key'),
      buildRateLimit('all', { requests: { limit: 100, per: 'day' }, tokens: { limit: 1000, per: 'day' } }),
      buildRateLimit('each', { scope: 'Key', requests: { limit: 1, per: 'day' }, tokens: { limit: 5000, per: 'day' } }),
    ]);
    const response = await sidecar.postChat();
    expect([getRateLimitHeader(response, 'limit-requests'), getRateLimitHeader(response, 'limit-tokens')]).toEqual([
      '1',
      '1000',
    ]);
    expect(getRateLimitHeader(response, 'remaining-tokens')).toBe('880');
    await expectError(sidecar.postChat(), 429, 'rate_limit');
    expect((await sidecar.postChat({}, OTHER_KEY_HEADERS)).status).toBe(200);
  });

  test('are corrected to the actual usage; a failed request counts only against the requests limit', async () => {
    const sidecar = await harness.startSidecar([
      buildRateLimit('r', { requests: { limit: 10, per: 'day' }, tokens: { limit: 500, per: 'day' } }),
    ]);
    await sidecar.postChat();
    sidecar.upstream.handler = createErrorHandler(500);
    await sidecar.postChat();
    expect((await sidecar.getLimits()).rate_limits.map(({ remaining }) => remaining)).toEqual([8, 470]);
  });

  test('admit a request larger than the bucket, whose balance goes negative', async () => {
    const sidecar = await harness.startSidecar([buildRateLimit('r', { tokens: { limit: 15, per: 'day' } })]);
    expect(await (await sidecar.postChat({ stream: true })).text()).toContain('[DONE]');
    const rejection = await sidecar.postChat({ stream: true });
    expect((await expectError(rejection, 429, 'rate_limit')).param).toBe('tokens');
    expect(rejection.headers.get('retry-after') / 3600).toBeCloseTo(48, 1);
  });

  test('with action Warn count warnings and never reject', async () => {
    const sidecar = await harness.startSidecar([
      buildRateLimit('trial', { action: 'Warn', requests: { limit: 1, per: 'day' } }),
    ]);
    for (let index = 0; index < 3; index++) expect((await sidecar.postChat()).status).toBe(200);
    expect(await sidecar.sumMetric('bursar_limit_warnings_total{kind="RateLimit",name="trial"}')).toBe(2);
  });
});
