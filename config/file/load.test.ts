import { describe, expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { formatDiagnostic } from './diagnostic.ts';
import { loadConfig } from './load.ts';

const buildManifest = (kind, name, spec) =>
  `apiVersion: bursar.dev/v1alpha1\nkind: ${kind}\nmetadata:\n  name: ${name}\nspec:\n  ${spec.replaceAll('\n', '\n  ')}\n`;
const joinDocuments = (...documents) => documents.join('---\n');
const buildSecret = (body) => `apiVersion: v1\nkind: Secret\nmetadata: {name: openai}\n${body}\n`;

const WALLET = buildManifest('Wallet', 'wallet', 'credits:\n  - id: "2027"\n    amount: 5000');
const PROVIDER = buildManifest(
  'Provider',
  'openai',
  'type: openai\ncredentials: {secretRef: {name: openai, key: apiKey}}',
);
const VALID_FILE = joinDocuments(
  buildManifest('Provider', 'openai', 'type: openai\ncredentials: {env: API_KEY}\npriceMultiplier: 0.85'),
  WALLET,
  buildManifest('Budget', 'monthly', 'amount: 250.5\nperiod: month\nselector: {matchLabels: {version: "1.0"}}'),
  buildManifest('RateLimit', 'per-key', 'requests: {limit: 600, per: minute}\ntokens: {limit: 200000, per: minute}'),
  buildManifest('ApiKey', 'batch\n  labels: {version: "1.0"}', `sha256: "${'01'.repeat(32)}"\nstrict: true`),
);
const OBJECTS = parseAllDocuments(VALID_FILE).map((document) => document.toJS());

function loadText(text, options = {}) {
  const settings = { namespace: 'default', purpose: 'serve', env: { API_KEY: 'made-up' }, ...options };
  const { configs, diagnostics } = loadConfig(Buffer.from(text), settings);
  return {
    configs,
    config: configs[0],
    lines: diagnostics.map((diagnostic) => formatDiagnostic('f.yaml', diagnostic)),
  };
}

test('a valid file yields its limits and no diagnostics', () => {
  const { config, lines } = loadText(VALID_FILE);
  expect(lines).toEqual([]);
  expect(config).toMatchObject({
    providers: [{ apiKey: 'made-up', priceMultiplier: '0.85' }],
    wallet: { creditsNanoUsd: '5000000000000' },
    budgets: [{ amountNanoUsd: '250500000000', selector: { matchLabels: { version: '1.0' } } }],
    rateLimits: [{ requests: { limit: 600 }, tokens: { limit: 200_000 } }],
    keys: [{ sha256: '01'.repeat(32), labels: { version: '1.0' }, strict: true }],
  });
});

const addServerFields = (object) => ({
  ...object,
  metadata: {
    ...object.metadata,
    namespace: 'default',
    annotations: { 'kubectl.kubernetes.io/last-applied-configuration': `${JSON.stringify(object)}\n` },
    creationTimestamp: '2027-01-01T00:00:00Z',
    generation: 1,
    resourceVersion: '812',
    managedFields: [{ fieldsV1: { 'f:spec': { '.': {} } } }],
  },
  status: { conditions: [{ type: 'Accepted', status: 'True' }] },
});

test.each(
  Object.entries({
    'a byte order mark': `\uFEFF${VALID_FILE}`,
    'files with byte order marks, joined': VALID_FILE.replaceAll('---\n', '---\n\uFEFF'),
    'UTF-16 from PowerShell': Buffer.from(`\uFEFF${VALID_FILE}`, 'utf16le'),
    CRLF: VALID_FILE.replaceAll('\n', '\r\n'),
    comments: VALID_FILE.replaceAll('\n', ' # why\n'),
    'empty documents': `---\n# nothing\n---\n${VALID_FILE}---\n---\n`,
    'no quotes': VALID_FILE.replaceAll('"', ''),
    'quoted numbers and booleans': VALID_FILE.replace(/: (600|250\.5|0\.85|true)/g, ': "$1"'),
    'other number formats': VALID_FILE.replace('200000', '200_000').replace('5000', '5e+03').replace('0.85', '.850'),
    'yes for true': VALID_FILE.replace('true', 'yes'),
    'standard tags': VALID_FILE.replace('600', '!!int 600').replace('"2027"', '!!str 2027'),
    'anchors and merges': VALID_FILE.replace('requests: {', 'requests: &r {').replace(
      '200000, per: minute',
      '2e5, <<: *r',
    ),
    'a merged list of mappings': VALID_FILE.replace(
      'name: per-key',
      'name: per-key\nstatus: &l [{per: minute}, {per: day}]',
    ).replace('200000, per: minute', '200000, <<: *l'),
    'empty metadata fields': VALID_FILE.replace('name: wallet', 'name: wallet\n  labels:\n  namespace:'),
    'kubectl get -o yaml': stringify({
      apiVersion: 'v1',
      items: OBJECTS.map(addServerFields),
      kind: 'List',
      metadata: {},
    }),
    'JSON indented with tabs': JSON.stringify({ kind: 'List', items: OBJECTS }, null, '\t'),
    'a JSON array': JSON.stringify(OBJECTS),
  }),
)('%s loads the same as the reference file', (_, text) => {
  expect(loadText(text)).toEqual(loadText(VALID_FILE));
});

test.each([
  ['999999999.999999999', '999999999999999999'],
  ['1e-07', '100'],
  ['100', '100000000000'],
  ['0', '0'],
])('an amount of %s loses no precision', (amount, nanoUsd) => {
  expect(loadText(VALID_FILE.replace('250.5', amount)).config.budgets[0].amountNanoUsd).toBe(nanoUsd);
});

describe('errors', () => {
  test.each([
    [
      'amount: 250.5',
      'amuont: 250.5',
      '24: error: Budget "monthly" spec.amuont: unknown field; did you mean "amount"?',
    ],
    ['kind: Budget', 'kind: Budgets', '20: error: Budgets "monthly" kind: unknown kind; did you mean "Budget"?'],
    ['period: month', 'period: monthly', '25: error: Budget "monthly" spec.period: cannot be "monthly"; did you mean'],
    ['  period: month\n', '', '23: error: Budget "monthly" spec.period: is missing; add it (hour or day'],
    ['  selector:', 'selector:', '26: error: Budget "monthly" selector: unknown field; move it under spec'],
    ['250.5', '$250', '24: error: Budget "monthly" spec.amount: must be a plain number'],
    ['250.5', '1,000', '24: error: Budget "monthly" spec.amount: must be a plain number'],
    ['250.5', '-1', '24: error: Budget "monthly" spec.amount: must be a plain number'],
    ['250.5', '0.0000000001', '24: error: Budget "monthly" spec.amount: must be a plain number'],
    ['600', '1.5', '33: error: RateLimit "per-key" spec.requests.limit: must be a whole number'],
    ['600', '0', '33: error: RateLimit "per-key" spec.requests.limit: must be at least 1'],
    [' {limit: 600, per: minute}', '', '33: error: RateLimit "per-key" spec.requests: has no value; give it one'],
    ['period: month', 'period: month\n  amount: 9', '26: error: amount: is already set on line 24'],
    ['  period', '\tperiod', '25: error: not valid YAML (Tabs are not allowed as indentation); YAML is indented'],
    ['period: month', 'period: month\n  models: [*-mini]', '26: error: *-mini names no anchor'],
    ['period: month', 'period: month\n  <<: monthly', '26: error: << takes an alias of a mapping'],
    ['250.5', '!ENV AMOUNT', '24: error: tags such as !ENV are not supported'],
    ['250.5', '{{ .Values.amount }}', '24: error: a field name must be a string; if this is a template'],
    ['kind: Budget', 'kind: ClusterBudget', '20: error: ClusterBudget "monthly" kind: only the operator can enforce'],
    ['kind: Budget', 'kind: constructor', '20: error: constructor "monthly" kind: unknown kind; use one of Provider'],
    ['API_KEY', 'UNSET', '7: error: Provider "openai" spec.credentials: environment variable UNSET is not set'],
  ])('replacing %j with %j gives one error with its line', (original, replacement, expected) => {
    const { configs, lines } = loadText(VALID_FILE.replace(original, () => replacement));
    expect(lines).toEqual([expect.stringContaining(`f.yaml:${expected}`)]);
    expect(configs).toEqual([]);
  });

  test('are all reported at once, in the order of the file', () => {
    const model = buildManifest('Model', 'smart', 'endpoints: [{provider: absent, model: m}]');
    const { lines } = loadText(
      joinDocuments(VALID_FILE.replace('amount: 5000', 'amount: lots').replace('per: minute', 'pr: minute'), model),
    );
    expect(lines.map((line) => Number(line.split(':')[1]))).toEqual([17, 33, 50]);
  });

  test.each([
    ['  type', '\ttype'],
    ['kind: Provider', 'kind: Provder'],
    ['name: openai', 'name: OpenAI'],
  ])('a Provider with %j replaced by %j is not also reported as missing', (original, replacement) => {
    const model = buildManifest('Model', 'smart', 'endpoints: [{provider: openai, model: m}]');
    expect(loadText(joinDocuments(VALID_FILE.replace(original, replacement), model)).lines).toEqual([
      expect.not.stringContaining('smart'),
    ]);
  });

  test('the error for a duplicate resource names both lines', () => {
    const { lines } = loadText(
      joinDocuments(WALLET, WALLET.replace('name: wallet', 'name: wallet\n  namespace: default')),
    );
    expect(lines).toEqual([expect.stringMatching(/^f.yaml:13: error: .* already defined on line 4/)]);
  });

  test.each(['', '# only a comment\n', 'some words\n', '[]'])('%j is rejected because it has no resources', (text) => {
    expect(loadText(text)).toMatchObject({ configs: [], lines: [expect.stringContaining('f.yaml:1: error')] });
  });

  test('an invalid merged value is reported on the line of its anchor', () => {
    const spec = 'requests: &r {limit: 1, per: year}\ntokens:\n  <<: *r\n  limit: 2';
    expect(loadText(buildManifest('RateLimit', 'shared', spec)).lines).toEqual([
      expect.stringMatching(/^f.yaml:6: .*spec.requests.per/),
      expect.stringMatching(/^f.yaml:6: .*spec.tokens.per/),
    ]);
  });

  const repeatItem = (item, count) => Array(count).fill(item).join(', ');
  const buildLevels = (buildValue) =>
    Array.from({ length: 40 }, (_, level) => `a${level + 1}: &a${level + 1} ${buildValue(`*a${level}`)}`).join('\n');

  test.each(
    Object.entries({
      'nested lists': `a0: &a0 []\n${buildLevels((alias) => `[${alias}, ${alias}]`)}`,
      'nested merges': `a0: &a0 {}\n${buildLevels((alias) => `{<<: [${alias}, ${alias}]}`)}`,
      'a long list': `a: &a [${repeatItem('x', 1000)}]\nb: [${repeatItem('*a', 1000)}]`,
      'a long string': `a: &a ${'x'.repeat(100_000)}\nb: [${repeatItem('*a', 1000)}]`,
      'many documents': joinDocuments(
        ...Array(3).fill(`${WALLET}status: [&a [${repeatItem('x', 1000)}], ${repeatItem('*a', 200)}]\n`),
      ),
    }),
  )('aliases that exceed the expansion limit through %s are rejected', (_, text) => {
    expect(loadText(text).lines.at(-1)).toMatch(/^f.yaml:\d+: error: aliases may add at most 500000 values/);
  });

  test('rejects a file that exceeds the alias or nesting limit', () => {
    const levels = [...Array(30).keys()].map((level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]`);
    expect(loadText(`a0: &a0 x\n${levels.join('\n')}`).lines).toEqual([
      expect.stringContaining('at most 500000 values'),
    ]);
    for (const depth of [100, 20_000]) {
      expect(loadText('['.repeat(depth) + ']'.repeat(depth)).lines).toEqual([
        expect.stringContaining('at most 64 deep'),
      ]);
    }
  });
});

describe('other kinds', () => {
  test.each(['stringData: {apiKey: from-secret}', `data: {apiKey: ${btoa('from-secret\n')}}`])('Secret %s', (body) => {
    expect(loadText(joinDocuments(PROVIDER, WALLET, buildSecret(body))).config.providers[0].apiKey).toBe('from-secret');
  });

  test.each(['data: {apiKey: sk-private}', 'stringData:\n  apiKey: "sk-private', 'stringData: {other: sk-private}'])(
    'an invalid Secret gives one error that does not show its value: %s',
    (body) => {
      const { lines } = loadText(joinDocuments(WALLET, buildSecret(body), PROVIDER));
      expect(lines).toEqual([expect.stringContaining('error')]);
      expect(lines[0]).not.toContain('private');
    },
  );

  test('missing credentials are a warning in a check and an error when serving', () => {
    for (const text of [joinDocuments(PROVIDER, WALLET), VALID_FILE]) {
      expect(loadText(text, { env: {}, purpose: 'check' }).lines).toEqual([expect.stringContaining(': warning: ')]);
      expect(loadText(text, { env: {} }).lines).toEqual([expect.stringContaining(': error: ')]);
    }
  });

  test('a Namespace supplies its labels and uid', () => {
    const provider = buildManifest('Provider', 'local', 'type: openai\nnamespaceSelector: {matchLabels: {tier: 1}}');
    const namespace = 'apiVersion: v1\nkind: Namespace\nmetadata: {name: default, uid: u-1, labels: {tier: 1}}\n';
    expect(loadText(joinDocuments(provider, WALLET)).config.providers).toEqual([]);
    expect(loadText(joinDocuments(provider, namespace)).config).toMatchObject({
      namespaceUid: 'u-1',
      providers: [{ name: 'local' }],
    });
  });

  test('an ApprovalPolicy is skipped with a note', () => {
    const { config, lines } = loadText(
      joinDocuments(VALID_FILE, buildManifest('ApprovalPolicy', 'finance', 'rules: []')),
    );
    expect(config).toEqual(loadText(VALID_FILE).config);
    expect(lines).toEqual([expect.stringContaining('f.yaml:46: note: ApprovalPolicy "finance"')]);
  });
});

describe('a limit that matches no caller', () => {
  const fileWithShopLimit = VALID_FILE.replace('name: per-key', 'name: per-key\n  namespace: shop');

  test('because of its namespace gets a warning', () => {
    expect(loadText(fileWithShopLimit).lines).toEqual([
      expect.stringMatching(/:32: warning: RateLimit .* --namespace shop/),
    ]);
  });

  test('because of its selector gets a warning', () => {
    const { lines } = loadText(VALID_FILE.replace('matchLabels: {version', 'matchLabels: {verison'));
    expect(lines).toEqual([expect.stringMatching(/:26: warning: Budget .* matches no ApiKey/)]);
  });

  test('is checked in its own namespace when none is given', () => {
    const { configs } = loadText(fileWithShopLimit, { namespace: undefined });
    expect(configs.map(({ namespace, rateLimits }) => `${namespace} ${rateLimits.length}`)).toEqual([
      'default 0',
      'shop 1',
    ]);
  });
});
