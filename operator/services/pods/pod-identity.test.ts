import { expect, test } from 'vitest';
import { buildPodUpdate, getWorkload } from './pod-identity.ts';

const creationTimestamp = '2027-01-02T12:00:05Z';

test.for([
  ['ReplicaSet', 'check-out-5d9c', 'Deployment/check-out'],
  ['ReplicaSet', 'by-hand', 'ReplicaSet/by-hand'],
  ['Job', `nightly-${Date.parse('2027-01-02T12:00:00Z') / 60_000}`, 'CronJob/nightly'],
  ['Job', 'backup-20270102', 'Job/backup-20270102'],
  ['Job', 'once', 'Job/once'],
  ['StatefulSet', 'db', 'StatefulSet/db'],
])('a pod of the %s %s belongs to %s', ([kind, name, workload]) => {
  const ownerReferences = [{ kind, name, controller: true }];
  expect(
    getWorkload({ name: 'pod', labels: { 'pod-template-hash': '5d9c' }, ownerReferences, creationTimestamp }),
  ).toBe(workload);
});

test("annotations constrain the pod's key, and an invalid annotation disables the key", () => {
  const annotations = { 'bursar.dev/key-sha256': 'hash', 'bursar.dev/regions': 'eu, uk', 'bursar.dev/strict': 'true' };
  expect(buildPodUpdate({ name: 'pod', annotations }, 'default').pod).toMatchObject({
    workload: 'Pod/pod',
    strict: true,
    constraints: { regions: ['eu', 'uk'] },
  });
  expect(
    buildPodUpdate({ name: 'pod', annotations: { ...annotations, 'bursar.dev/strict': 'ture' } }, 'default').pod,
  ).toBeUndefined();
});
