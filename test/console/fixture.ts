import type { Browser, BrowserContextOptions, Locator, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { CLIENT_ID, startIssuer } from '../approvals/issuer.ts';
import { CHROMIUM_MISSING_MESSAGE, chromiumPath, startBrowser } from '../harness/browser.ts';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { buildResource, buildRoleBinding } from '../harness/cluster-objects.ts';
import { type PodSidecar, startPodSidecar } from '../harness/cluster-sidecar.ts';
import { waitUntil } from '../harness/poll.ts';
import { type FakeProvider, startProvider } from '../harness/provider.ts';

export let cluster: Cluster;
export let issuer: Awaited<ReturnType<typeof startIssuer>>;
/** The organization `shop` has sent this request to `smart` for $3, and two to `cheap` for $1 each. */
export let smartRequestId: string;
let sidecar: PodSidecar;
let browser: Browser;
let provider: FakeProvider;

/** If this text is ever parsed as HTML, it causes an element, a request or a Content Security Policy violation. */
export const MARKUP = '<img src="/markup"><b>bold</b> &amp;';

const USERS = { requester: [], approver: ['finance'], viewer: [], 'unauthorized-user': [] };
/** Script errors, Content Security Policy violations and unexpected requests from any page. Each fails the test. */
const pageErrors: string[] = [];

/** Without Chromium the console's tests are skipped, except in CI. */
export const IS_SKIPPED = !chromiumPath && process.env.CI !== 'true';

/** Starts Chromium and a cluster with recorded spend for the current test file. */
export function useConsole() {
  if (IS_SKIPPED) return console.warn(`Skipping the console's tests: ${CHROMIUM_MISSING_MESSAGE}`);
  beforeAll(async () => {
    [browser, issuer, provider] = await Promise.all([startBrowser(), startIssuer(), startProvider()]);
    const values = {
      managementApi: { oidc: { issuer: issuer.url, caBundle: issuer.ca, usernamePrefix: '', groupsPrefix: '' } },
      console: { oidc: { clientId: CLIENT_ID } },
    };
    cluster = await startCluster({ users: USERS, values });
    await Promise.all(['shop', 'gated', 'idle'].map((name) => cluster.createNamespace(name, { name })));
    await cluster.apply(buildManifests());
    sidecar = await startPodSidecar(cluster, 'shop', 'checkout', { app: 'checkout' });
    smartRequestId = (await sidecar.postChat({ max_tokens: 20 })).headers.get('x-request-id');
    for (const _ of [1, 2]) await sidecar.postChat({ model: 'cheap', max_tokens: 20 });
    await waitUntil(async () => (await sidecar.getLimits()).wallet.balance === '995');
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(pageErrors.splice(0)).toEqual([]);
  });
  afterAll(async () => {
    await Promise.all([browser?.close(), sidecar?.stop('SIGKILL'), provider?.stop(), issuer?.stop()]);
    await cluster?.stop();
  });
}

function buildManifests() {
  // The provider reports 20 output tokens.
  const buildModel = (name, upstream, usdPerRequest) =>
    buildResource('Model', name, {
      endpoints: [{ provider: 'main', model: upstream, price: { input: 0, output: usdPerRequest * 50_000 } }],
    });
  // The period is `total`, so that no period ends while the tests run.
  const buildBudget = (name, amount, spec = {}) =>
    buildResource('Budget', `shop/${name}`, { amount, period: 'total', ...spec });
  return [
    buildResource('Provider', 'main', { type: 'openai', baseUrl: `${provider.origin}/v1` }),
    buildModel('smart', MARKUP, 3),
    buildModel('cheap', 'small', 1),
    buildResource('Wallet', 'shop/wallet', { credits: [{ id: 'first', amount: 1000 }] }),
    buildResource('Wallet', 'idle/wallet', { unlimited: true }),
    buildResource('ClusterBudget', 'company', { amount: 500, period: 'total' }),
    buildBudget('everything', 100),
    buildBudget('cheap-only', 50, { models: ['cheap'] }),
    buildBudget('other-app', 20, { selector: { matchLabels: { app: 'search' } } }),
    buildBudget('per-caller', 40, { scope: 'Key' }),
    buildBudget('advisory', 4, { action: 'Warn' }),
    buildBudget('hourly', 30, { period: 'hour', timeZone: 'Asia/Kolkata' }),
    ...['raised', 'denied', 'watched', 'marked'].map((name) =>
      buildResource('Budget', `gated/${name}`, { amount: 100, period: 'month' }),
    ),
    buildResource('ApprovalPolicy', 'finance', {
      namespaceSelector: { matchLabels: { name: 'gated' } },
      rules: [{ kinds: ['Budget'] }],
      approvers: { groups: ['finance'], required: 1 },
    }),
    buildRoleBinding('bursar-approver', 'Group', 'finance'),
    buildRoleBinding('bursar-requester', 'User', 'requester', 'gated'),
    buildRoleBinding('bursar-view', 'User', 'viewer', 'gated'),
  ];
}

/** Opens `path` under /console/ in a new browser context. */
export async function openConsole(path = '', options: BrowserContextOptions = {}): Promise<Page> {
  const context = await browser.newContext({ ignoreHTTPSErrors: true, timezoneId: 'UTC', ...options });
  context.on('weberror', (error) => pageErrors.push(String(error.error())));
  context.on('console', (message) => {
    // Chromium also logs each 4xx.
    if (message.type() === 'error' && !message.text().startsWith('Failed to load')) pageErrors.push(message.text());
  });
  context.on('request', (request) => {
    const { origin, pathname } = new URL(request.url());
    const isConsoleRequest = origin === cluster.operators.url && /^\/($|console\/|v1\/)/.test(pathname);
    if (!isConsoleRequest && !(origin === issuer.url && request.isNavigationRequest()))
      pageErrors.push(`unexpected request to ${request.url()}`);
  });
  const page = await context.newPage();
  await page.goto(`${cluster.operators.url}/console/${path}`);
  return page;
}

export async function submitToken(page: Page, token: string) {
  await page.getByLabel('Kubernetes token').fill(token);
  await page.keyboard.press('Enter');
}

export async function openSignedIn(user: string, path = '', options?: BrowserContextOptions) {
  const page = await openConsole(path, options);
  await submitToken(page, cluster.getToken(user));
  await page.getByText(`Signed in as ${user}`).waitFor();
  return page;
}

export async function signInAtIssuer(page: Page, claims?: object) {
  issuer.state.user = claims;
  await page.getByRole('button', { name: 'Continue with 127.0.0.1' }).click();
}

export const getRegion = (page: Page, name: string) => page.getByRole('region', { name, exact: true });

/** Returns the text of all matching elements, with consecutive whitespace collapsed to one space. */
export const readText = async (locator: Locator) =>
  (await locator.allInnerTexts()).join(' ').replace(/\s+/g, ' ').trim();

/** Requests $250 for a Budget of $100 in the namespace `gated`, and returns the ApprovalRequest's name. */
export async function requestBudgetIncrease(name: string, reason: string, annotations = {}) {
  const patch = { metadata: { annotations: { 'bursar.dev/reason': reason, ...annotations } }, spec: { amount: 250 } };
  const command = ['-n', 'gated', 'patch', 'budget', name, '--type=merge', `--patch=${JSON.stringify(patch)}`];
  return /ApprovalRequest (\S+)/.exec((await cluster.tryKubectl(command, { as: 'requester' })).stderr)[1];
}

/** Calls the management API directly from the page's browser context, bypassing the console's UI. */
export async function callApi(page: Page, user: string, path: string, method = 'GET') {
  const headers = { authorization: `Bearer ${cluster.getToken(user)}` };
  const response = await page.request.fetch(cluster.operators.url + path, { method, headers });
  return { status: response.status(), ...(await response.json()) };
}
