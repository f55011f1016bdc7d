import pMap from 'p-map';
import { expect, test } from 'vitest';
import { waitUntil } from '../harness/poll.ts';
import {
  buildBudget,
  buildPath,
  callApi,
  cluster,
  createTeamWithBudget,
  listRequests,
  useApprovalsCluster,
} from './fixture.ts';

useApprovalsCluster();

test('a namespace has at most 200 pending requests, and withdrawing one allows another', {
  timeout: 180_000,
}, async () => {
  const namespace = await createTeamWithBudget();
  const requestAmount = async (amount) =>
    (await callApi('requester', 'PUT', `${namespace}/budgets/monthly`, { spec: buildBudget(namespace, amount).spec }))
      .body.error;
  const amounts = Array.from({ length: 200 }, (_, index) => 101 + index);
  const errors = await pMap(amounts, requestAmount, { concurrency: 8 });
  expect(new Set(errors.map((error) => error.approval_request_id)).size).toBe(200);
  // The count comes from the operator's cache, which contains every request that has a status.
  await waitUntil(async () => expect((await listRequests(namespace)).filter(({ status }) => status)).toHaveLength(200));

  expect(await requestAmount(900)).toMatchObject({
    code: 'invalid_request',
    message: expect.stringMatching(/^200 requests/),
  });
  const { approval_request_id: firstRequestId } = errors[0];
  expect(await requestAmount(101)).toMatchObject({ code: 'approval_required', approval_request_id: firstRequestId });
  await cluster.kubectl(['delete', '--raw', buildPath('approvalrequests', namespace, firstRequestId)], {
    as: 'requester',
  });
  await waitUntil(async () => expect(await requestAmount(900)).toMatchObject({ code: 'approval_required' }));
});
