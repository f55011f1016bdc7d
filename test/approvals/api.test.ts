import { generateKeyPair } from 'jose';
import { describe, expect, test } from 'vitest';
import { TokenReviewer } from '../../kube/token-reviewer.ts';
import { createPod, createPodToken } from '../harness/cluster-objects.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  bindRole,
  callApi,
  castVote,
  cluster,
  createTeam,
  createTeamWithBudget,
  findBudget,
  issuer,
  listRequests,
  requestBudgetIncrease,
  useApprovalsCluster,
  waitForStatus,
} from './fixture.ts';

useApprovalsCluster();

const buildBudgetBody = (amount: unknown, extraFields = {}) => ({ spec: { amount, period: 'month', ...extraFields } });

/** Asserts the fields and headers that every API error must have, and returns the error. */
async function expectApiError(pending: ReturnType<typeof callApi>, status: number, code: string) {
  const { body, headers, ...response } = await pending;
  expect({ status: response.status, code: body.error?.code }, JSON.stringify(body)).toEqual({ status, code });
  const { approval_request_id: _, ...fields } = body.error;
  expect(Object.keys(fields).sort()).toEqual(['code', 'message', 'param', 'request_id', 'retriable', 'type']);
  expect(fields.request_id).toMatch(/^req_[0-9A-Z]{26}$/);
  expect(headers).toMatchObject({
    'x-request-id': fields.request_id,
    'request-id': fields.request_id,
    'x-should-retry': String(fields.retriable),
  });
  return body.error;
}

test('at most 256 tokens are reviewed concurrently, the excess gets a 503, and later reviews succeed', async () => {
  const reviewer = new TokenReviewer(cluster.api);
  const reviewToken = () =>
    reviewer.reviewToken('made-up').then(
      ({ authenticated = false }) => authenticated,
      ({ status }) => status,
    );
  const outcomes = await Promise.all(Array.from({ length: 300 }, reviewToken));
  expect(outcomes).toEqual([...Array(256).fill(false), ...Array(44).fill(503)]);
  expect(await reviewToken()).toBe(false);
});

describe('the management API', () => {
  test('applies a decrease immediately, and an increase after votes by API and by kubectl', async () => {
    const org = await createTeamWithBudget();
    const lowered = await callApi('requester', 'PUT', `${org}/budgets/monthly`, buildBudgetBody(80));
    expect(lowered).toMatchObject({
      status: 200,
      body: { spec: { amount: 80 }, spend: { spent: '0', remaining: '80' } },
    });

    const putBudgetIncrease = () =>
      callApi('requester', 'PUT', `${org}/budgets/monthly?reason=launch`, buildBudgetBody(500));
    const { approval_request_id: id } = await expectApiError(putBudgetIncrease(), 400, 'approval_required');
    expect((await expectApiError(putBudgetIncrease(), 400, 'approval_required')).approval_request_id).toBe(id);
    const path = `${org}/approval-requests/${id}`;
    expect((await callApi('approver-1', 'GET', path)).body).toMatchObject({
      spec: { requester: { username: 'requester' }, reason: 'launch' },
      differences: [{ field: 'spec.amount', from: 80, to: 500 }],
      voteRefusal: null,
    });

    expect((await expectApiError(callApi('requester', 'POST', `${path}/approve`), 403, 'permission')).message).toMatch(
      /you requested/,
    );
    expect((await expectApiError(callApi('auditor', 'POST', `${path}/approve`), 403, 'permission')).message).toMatch(
      /not an approver/,
    );
    expect((await expectApiError(callApi('viewer', 'POST', `${path}/approve`), 403, 'permission')).message).toMatch(
      /may not patch/,
    );
    await expectApiError(
      callApi('approver-1', 'POST', `${path}/approve`, { username: 'approver-2' }),
      400,
      'unsupported_parameter',
    );
    expect((await callApi('approver-1', 'POST', `${path}/approve`)).body.voteRefusal).toMatch(/already voted/);
    await expectApiError(callApi('approver-1', 'POST', `${path}/approve`), 400, 'invalid_request');
    expect((await castVote('approver-1', org, id)).stderr).toMatch(/already voted/);
    expect((await findBudget(org)).spec.amount).toBe(80);

    await castVote('approver-2', org, id);
    await waitForStatus(org, id, { phase: 'Applied' });
    expect((await callApi('viewer', 'GET', `${org}/budgets`)).body.items).toMatchObject([{ spec: { amount: 500 } }]);
    expect((await putBudgetIncrease()).status).toBe(200);
  });

  test('gates deletions and new Wallets, and reuses the request that kubectl created', async () => {
    const org = await createTeamWithBudget();
    const name = await requestBudgetIncrease(org);
    const repeatError = await expectApiError(
      callApi('requester', 'PUT', `${org}/budgets/monthly`, buildBudgetBody(500)),
      400,
      'approval_required',
    );
    expect(repeatError.approval_request_id).toBe(name);
    await expectApiError(
      callApi('requester', 'PUT', `${org}/wallets/w`, { spec: { unlimited: true } }),
      400,
      'approval_required',
    );
    const deletionError = await expectApiError(
      callApi('requester', 'DELETE', `${org}/budgets/monthly`),
      400,
      'approval_required',
    );

    const id = deletionError.approval_request_id;
    await callApi('approver-1', 'POST', `${org}/approval-requests/${id}/deny`, { reason: 'keep it' });
    await waitForStatus(org, id, { phase: 'Denied', message: 'denied by approver-1: keep it' });
    expect((await findBudget(org)).spec.amount).toBe(100);
  });

  test('creates, reads and deletes each kind where no policy applies', async () => {
    const org = await createTeam({});
    for (const [segment, spec] of [
      ['budgets', { amount: '1.5', period: 'total' }],
      ['rate-limits', { requests: { limit: 5, per: 'minute' } }],
      ['wallets', { credits: [{ id: 'first', amount: 20 }] }],
      ['api-keys', { sha256: 'a'.repeat(64) }],
    ]) {
      const path = `${org}/${segment}/sample`;
      expect((await callApi('requester', 'PUT', path, { metadata: { labels: { app: 'a' } }, spec })).status).toBe(200);
      // The operator's status writes change the resourceVersion.
      await waitUntil(async () => {
        const { body } = await callApi('viewer', 'GET', path);
        expect(body).toMatchObject({ metadata: { name: 'sample', labels: { app: 'a' } }, spec });
        expect((await callApi('requester', 'PUT', path, body)).status).toBe(200);
      });
      await expectApiError(
        callApi('requester', 'PUT', path, { metadata: { resourceVersion: '1' }, spec }),
        409,
        'invalid_request',
      );
      expect((await callApi('requester', 'DELETE', path)).body).toEqual({ name: 'sample', deleted: true });
      await expectApiError(callApi('viewer', 'GET', path), 404, 'not_found');
    }
  });

  test('names the invalid field of a body, and creates no ApprovalRequest', async () => {
    const org = await createTeamWithBudget();
    for (const [body, status, code, param] of [
      ['{"spec": ', 400, 'invalid_request', null],
      [[], 400, 'invalid_request', null],
      [{}, 400, 'invalid_request', 'spec'],
      [buildBudgetBody('lots'), 400, 'invalid_request', 'spec.amount'],
      [buildBudgetBody(500, { timeZone: 'Mars/Olympus' }), 400, 'invalid_request', 'spec.timeZone'],
      [{ spec: { amout: 500, period: 'month' } }, 400, 'unsupported_parameter', 'spec.amout'],
      [{ ...buildBudgetBody(500), kind: 'Wallet' }, 400, 'invalid_request', 'kind'],
      [{ ...buildBudgetBody(500), metadata: { namespace: 'other' } }, 400, 'invalid_request', 'metadata.namespace'],
      [{ ...buildBudgetBody(500), metadata: { labels: { 'a b': 'c' } } }, 400, 'invalid_request', 'metadata.labels'],
      [
        { ...buildBudgetBody(1), metadata: { ownerReferences: [] } },
        400,
        'unsupported_parameter',
        'metadata.ownerReferences',
      ],
      [buildBudgetBody('1'.repeat(300_000)), 413, 'request_too_large', null],
    ]) {
      const error = await expectApiError(callApi('requester', 'PUT', `${org}/budgets/monthly`, body), status, code);
      expect(error.param).toBe(param);
    }
    const nameError = await expectApiError(
      callApi('requester', 'PUT', `${org}/budgets/Big_One`, buildBudgetBody(1)),
      400,
      'invalid_request',
    );
    expect(nameError.param).toBe('metadata.name');
    await expectApiError(
      callApi('requester', 'PUT', `${org}/budgets/monthly?force=1`, buildBudgetBody(1)),
      400,
      'unsupported_parameter',
    );
    expect(await listRequests(org)).toEqual([]);
    expect((await findBudget(org)).metadata.generation).toBe(1);
  });

  test('returns the same 401 for every invalid token, and the same 404 whether or not a resource exists', async () => {
    const org = await createTeamWithBudget();
    const sidecarToken = await createPodToken(cluster, await createPod(cluster, org, 'app'));
    for (const token of [undefined, 'made-up', sidecarToken]) {
      await expectApiError(callApi({ token }, 'GET', `${org}/budgets`), 401, 'invalid_api_key');
    }

    const messages = new Set();
    for (const [caller, method, path] of [
      ['unauthorized-user', 'GET', `${org}/budgets/monthly`],
      ['unauthorized-user', 'GET', `${org}/budgets/absent`],
      ['unauthorized-user', 'GET', `${org}/access`],
      ['unauthorized-user', 'DELETE', `${org}/budgets/monthly`],
      ['unauthorized-user', 'GET', 'absent/budgets'],
      ['admin', 'GET', 'absent/budgets'],
      ['viewer', 'GET', `${org}/budgets/absent`],
      ['viewer', 'GET', `${org}/budgets/a%2Fb`],
      ['viewer', 'GET', `${org}/budgets/%E0%A4%A`],
      ['viewer', 'GET', `${org}/secrets`],
      ['viewer', 'PATCH', `${org}/budgets/monthly`],
    ]) {
      messages.add((await expectApiError(callApi(caller, method, path), 404, 'not_found')).message);
    }
    expect(messages.size).toBe(1);
    for (const name of ['monthly', 'absent']) {
      await expectApiError(callApi('viewer', 'PUT', `${org}/budgets/${name}`, buildBudgetBody(1)), 403, 'permission');
    }
  });

  test('requires the RBAC verb create for a PUT of a new resource', async () => {
    const org = await createTeamWithBudget();
    const rules = [{ apiGroups: ['bursar.dev'], resources: ['budgets'], verbs: ['get', 'update'] }];
    await cluster.api.create('/apis/rbac.authorization.k8s.io/v1/clusterroles', {
      metadata: { name: 'updater' },
      rules,
    });
    await bindRole(org, 'updater', 'User', 'unauthorized-user');
    await waitUntil(async () =>
      expect((await callApi('unauthorized-user', 'PUT', `${org}/budgets/monthly`, buildBudgetBody(9))).status).toBe(
        200,
      ),
    );
    await expectApiError(
      callApi('unauthorized-user', 'PUT', `${org}/budgets/another`, buildBudgetBody(9)),
      403,
      'permission',
    );
  });

  test('returns the identity, organizations and permitted operations of a caller', async () => {
    const [authorizedOrganization, unauthorizedOrganization] = [
      await createTeamWithBudget(),
      await createTeamWithBudget(),
    ];
    await bindRole(authorizedOrganization, 'bursar-view', 'User', 'reader');
    const readerToken = await issuer.issueToken({ sub: 'reader', scope: 'bursar:read' });
    // This is the first OIDC request, so the operator has not cached the issuer's keys.
    issuer.state.available = false;
    await expectApiError(callApi(readerToken, 'GET', '/v1/me'), 503, 'overloaded');
    issuer.state.available = true;
    const listOrganizationNames = async (caller) =>
      (await callApi(caller, 'GET', '/v1/organizations')).body.items.map(({ name }) => name);
    await waitUntil(async () => {
      expect(await listOrganizationNames(readerToken)).toEqual([authorizedOrganization]);
      expect(await listOrganizationNames('admin')).toEqual(
        expect.arrayContaining([authorizedOrganization, unauthorizedOrganization]),
      );
    });

    expect((await callApi(readerToken, 'GET', '/v1/me')).body).toMatchObject({
      username: 'reader',
      scopes: ['bursar:read'],
    });
    const listOperations = async (caller) =>
      (await callApi(caller, 'GET', `${authorizedOrganization}/access`)).body.operations;
    expect((await listOperations('viewer')).filter((id) => !/^(get|list)/.test(id))).toEqual([]);
    expect(await listOperations('approver-1')).toContain('approveApprovalRequest');
    expect(await listOperations('approver-1')).not.toContain('putBudget');
    const readOnlyToken = await issuer.issueToken({ sub: 'member', groups: ['team'], scope: 'bursar:read' });
    expect(await listOperations(readOnlyToken)).toEqual(await listOperations('viewer'));
  });

  test('narrows an OIDC token by its scopes and by RBAC, and counts its vote', async () => {
    const org = await createTeamWithBudget();
    const name = await requestBudgetIncrease(org);
    const approvePath = `${org}/approval-requests/${name}/approve`;
    const issueFinanceToken = (sub, claims) => issuer.issueToken({ sub, groups: ['finance'], ...claims });
    await expectApiError(
      callApi(await issueFinanceToken('a', { scope: 'bursar:read' }), 'POST', approvePath),
      403,
      'insufficient_scope',
    );
    await expectApiError(callApi(await issueFinanceToken('a', {}), 'GET', `${org}/budgets`), 403, 'insufficient_scope');
    const writeToken = await issueFinanceToken('a', { scope: 'bursar:write' });
    await expectApiError(callApi(writeToken, 'PUT', `${org}/budgets/monthly`, buildBudgetBody(1)), 403, 'permission');
    await expectApiError(
      callApi(await issueFinanceToken('requester', { scope: 'bursar:approve' }), 'POST', approvePath),
      403,
      'permission',
    );

    const approverTokens = [
      await issueFinanceToken('a', { scope: 'openid bursar:approve' }),
      await issueFinanceToken('b', { scp: ['bursar:approve'] }),
    ];
    expect(await Promise.all(approverTokens.map((token) => callApi(token, 'POST', approvePath)))).toMatchObject([
      { status: 200 },
      { status: 200 },
    ]);
    await waitForStatus(org, name, { phase: 'Applied' });
  });

  test("rejects invalid OIDC tokens, and those that claim Kubernetes' own identities", async () => {
    const org = await createTeamWithBudget();
    const validClaims = { sub: 'member', groups: ['team'], scope: 'bursar:read' };
    const listBudgets = async (claims, key?) =>
      callApi(await issuer.issueToken({ ...validClaims, ...claims }, key), 'GET', `${org}/budgets`);
    expect((await listBudgets({})).status).toBe(200);
    for (const claims of [
      { exp: 1 },
      { exp: undefined },
      { aud: 'another' },
      { iss: 'https://127.0.0.1:1' },
      { sub: undefined },
      { sub: 'system:serviceaccount:bursar-system:bursar' },
    ]) {
      await expectApiError(listBudgets(claims), 401, 'invalid_api_key');
    }
    await expectApiError(listBudgets({}, (await generateKeyPair('ES256')).privateKey), 401, 'invalid_api_key');
    await expectApiError(listBudgets({ groups: ['system:masters'] }), 404, 'not_found');
  });

  test('serves every operation in its OpenAPI document, and none without a token', async () => {
    const { body: document } = await callApi({}, 'GET', '/v1/openapi.json');
    const putOperation = document.paths['/v1/organizations/{org}/budgets/{name}'].put;
    expect(putOperation.security).toEqual([{ token: ['bursar:write'] }]);
    expect(putOperation.requestBody.content['application/json'].schema.properties.spec.required).toEqual([
      'amount',
      'period',
    ]);
    for (const [path, operations] of Object.entries(document.paths)) {
      for (const method of Object.keys(operations)) {
        await expectApiError(
          callApi({}, method.toUpperCase(), path.replace(/\{\w+\}/g, 'sample')),
          401,
          'invalid_api_key',
        );
      }
    }
  });
});
