import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { QUERY_PATH, QUERY_TYPE } from '../../core/api/query.ts';
import { formatUsd } from '../../core/money.ts';
import { createTempDirectory } from '../harness/command.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  bindViewer,
  callApi,
  certificate,
  cluster,
  createOrganization,
  deleteNamespace,
  redis,
  runBursar,
  useSpendCluster,
} from './fixture.ts';

useSpendCluster();

/** Yesterday's date, in case the tests run across midnight. */
const FROM_DATE = new Date(Date.now() - 86_400_000).toISOString().slice(0, 10);
const getRequestId = (response) => response.headers.get('x-request-id');

function writeKubeconfig(user: object, clusterFields = {}) {
  const config = JSON.parse(readFileSync(cluster.getKubeconfig('unauthorized-user'), 'utf8'));
  config.users[0].user = user;
  Object.assign(config.clusters[0].cluster, clusterFields);
  const path = join(createTempDirectory(), 'kubeconfig');
  writeFileSync(path, JSON.stringify(config));
  return path;
}

describe('spend and requests', () => {
  const ids = {};

  beforeAll(async () => {
    const [shop, labs, deleted] = await Promise.all(
      ['shop', 'labs', 'deleted'].map((name) => createOrganization(name)),
    );
    await bindViewer('member', 'shop');
    ids.labs = getRequestId(await labs.postChat());
    await deleted.postChat();
    await deleted.postChat();
    ids.first = getRequestId(await shop.postChat());
    ids.failed = getRequestId(await shop.postChat({ model: 'broken' }));
    await shop.postChat({ model: 'unsafe' });
    ids.last = getRequestId(await shop.postChat());
    await Promise.all([deleted.stop(), labs.stop(), shop.stop()]);
    await waitUntil(async () =>
      expect(await redis.sismember(`bursar:v1:{.roster}:${new Date().toISOString().slice(0, 7)}`, 'deleted')).toBe(1),
    );
    await deleteNamespace('deleted');
    await waitUntil(async () => expect((await callApi('admin', '/v1/organizations/deleted/usage')).status).toBe(404));
  });

  test("a report includes deleted namespaces, and its total equals the ledger's", async () => {
    const report = JSON.parse((await runBursar('admin', `report --from ${FROM_DATE} -o json`)).stdout);
    expect(report.items.map(({ organization, cost }) => [organization, cost])).toEqual([
      ['shop', '0.0015'],
      ['deleted', '0.001'],
      ['labs', '0.0005'],
    ]);
    const spent = await Promise.all(
      ['shop', 'labs', 'deleted'].map((name) => redis.hget(`bursar:v1:{${name}}:wallet`, 'spent')),
    );
    expect(report.total.cost).toBe(formatUsd(spent.reduce((sum, amount) => sum + BigInt(amount), 0n)));
    expect(report).toEqual((await callApi('admin', `/v1/usage?from=${FROM_DATE}`)).body);
    expect((await callApi('admin', `/v1/usage?from=${FROM_DATE}&organization=deleted`)).body.total.cost).toBe('0.001');
  });

  test('names are escaped in CSV and on a terminal', async () => {
    const [csv, text, leapMonth] = await Promise.all([
      runBursar('admin', `report --from ${FROM_DATE} -n shop --by workload,model -o csv`),
      runBursar('admin', `report --from ${FROM_DATE} -n shop --by model`),
      runBursar('admin', 'report --month 2024-02'),
    ]);
    expect(csv.stdout.split('\n')).toEqual([
      'workload,model,requests,input_tokens,cache_read_tokens,cache_write_tokens,output_tokens,cost_usd,estimated_cost_usd,estimated_share',
      'Pod/app,upstream-model,2,20,0,0,40,0.001,0,0',
      `Pod/app,"'=HYPERLINK(""x""),\u001b[2J",1,10,0,0,20,0.0005,0,0`,
      '',
    ]);
    expect(text.stdout).toMatch(/^TOTAL +3 +30 +60 +\$0\.0015 +0%$/m);
    expect(text.stdout).not.toContain('\u001b');
    expect(leapMonth.stdout).toContain('from 2024-02-01 to 2024-02-29');
    expect(leapMonth.stderr).toContain('no longer kept');
  });

  test('each caller reads only what RBAC allows', async () => {
    const memberUsage = (await callApi('member', `/v1/usage?from=${FROM_DATE}`)).body;
    expect(memberUsage).toMatchObject({
      items: [{ organization: 'shop' }],
      total: { cost: '0.0015' },
      all_organizations: false,
    });
    expect((await callApi('member', `/v1/organizations/shop/usage?from=${FROM_DATE}`)).body).toEqual(memberUsage);
    expect((await callApi('member', '/v1/top')).body.items).toMatchObject([{ organization: 'shop' }]);
    expect((await callApi('member', '/v1/requests')).body.items).toHaveLength(4);
    const hiddenPaths = [
      'usage?organization=deleted',
      'usage?organization=labs',
      'organizations/labs/usage',
      'organizations/labs/requests',
      `organizations/labs/requests/${ids.labs}`,
      `organizations/shop/requests/${ids.labs}`,
      `requests/${ids.labs}`,
      'top?organization=labs',
      'doctor?organization=labs',
    ];
    for (const path of hiddenPaths)
      expect([path, (await callApi('member', `/v1/${path}`)).status]).toEqual([path, 404]);
    for (const path of ['usage', 'requests', `requests/${ids.labs}`, 'top', 'doctor']) {
      expect([path, (await callApi('unauthorized-user', `/v1/${path}`)).status]).toEqual([path, 403]);
    }
  });

  test("the commands authenticate with a kubeconfig's client certificate or exec plugin", async () => {
    const credential = { apiVersion: 'client.authentication.k8s.io/v1', kind: 'ExecCredential' };
    const pluginOutput = JSON.stringify({ ...credential, status: { token: cluster.getToken('member') } });
    const [byCertificate, byPlugin, unauthorizedResult] = await Promise.all(
      [
        writeKubeconfig({
          'client-certificate-data': btoa(certificate.cert),
          'client-key-data': btoa(certificate.key),
        }),
        writeKubeconfig({ exec: { apiVersion: credential.apiVersion, command: 'echo', args: [pluginOutput] } }),
        'unauthorized-user',
      ].map((identity) => runBursar(identity, 'top')),
    );
    // Three charges of $0.0005 and a failure, in five minutes.
    const shopRow = /^shop +Pod\/app +\$0\.018 +0\.8 +25% /m;
    expect(byCertificate).toMatchObject({ stdout: expect.stringMatching(shopRow), stderr: '' });
    expect(byCertificate.stdout).toMatch(/^shop.*\nlabs/m);
    expect(byPlugin).toMatchObject({ stdout: expect.stringMatching(shopRow), stderr: expect.stringContaining('only') });
    expect(byPlugin.stdout).not.toContain('labs');
    expect(unauthorizedResult).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^error: unauthorized-user may not list .*\n$/),
    });
  });

  test("the commands use a kubeconfig's proxy", async () => {
    const port = Number(new URL(cluster.url).port);
    let tunnelCount = 0;
    const proxy = createServer().on('connect', (_, client) => {
      tunnelCount++;
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(client, connect(port, '127.0.0.1'), client, () => {});
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const clusterFields = { 'proxy-url': `http://127.0.0.1:${proxy.address().port}` };
    const { stdout, stderr } = await runBursar(
      writeKubeconfig({ token: cluster.getToken('member') }, clusterFields),
      'requests --limit 1',
    );
    expect([tunnelCount, stdout], stderr).toEqual([1, expect.stringContaining(ids.last)]);
  });

  test('a failed request is found, with its attempts', async () => {
    const [failed, details, missing] = await Promise.all([
      runBursar('member', 'requests --failed'),
      runBursar('member', `request ${ids.failed.toLowerCase()}`),
      runBursar('member', `request ${ids.labs}`),
    ]);
    expect(failed.stdout.split('\n').slice(1)).toEqual([
      expect.stringMatching(`^${ids.failed} .* 502 provider_error$`),
      '',
    ]);
    expect(details.stdout).toMatch(/^1 +main +broken +500 +provider_error +[\d,.]+ ms$/m);
    expect(missing).toMatchObject({ status: 1, stderr: expect.stringMatching(/^error: there is no request .*\n$/) });

    const page = (await callApi('member', '/v1/organizations/shop/requests?limit=3')).body;
    expect(page.items[0].request_id).toBe(ids.last);
    const nextPage = (await callApi('member', `/v1/organizations/shop/requests?before=${page.next}`)).body;
    expect(nextPage).toMatchObject({ items: [{ request_id: ids.first, cost: '0.0005' }], next: null });
    expect((await callApi('member', `/v1/organizations/shop/requests/${ids.first}`)).body).toEqual(nextPage.items[0]);
  });

  test.each([
    ['usage?from=2027-02-30', 'from'],
    ['usage?from=2027-02-02&to=2027-02-01', 'from'],
    ['usage?by=team', 'by'],
    ['requests?limit=0', 'limit'],
    ['requests?failed=maybe', 'failed'],
    ['organizations/shop/requests?before=1', 'before'],
  ])('%s is rejected with the parameter name', async (path, param) => {
    expect(await callApi('admin', `/v1/${path}`)).toMatchObject({ status: 400, body: { error: { param } } });
  });

  test('a Query is never stored', async () => {
    const query = { ...QUERY_TYPE, metadata: { name: 'kept' }, spec: { operation: 'getAllUsage' } };
    await expect(cluster.api.create(QUERY_PATH, query)).rejects.toThrow('never stored');
  });
});
