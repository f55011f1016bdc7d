/** Evaluates the health checks of docs/gitops.md on real status: Argo CD's Lua in Redis, Flux's CEL in the API server. */

import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { waitUntil } from '../harness/poll.ts';
import { cluster, createTeamWithBudget, findBudget, useApprovalsCluster } from './fixture.ts';

useApprovalsCluster();

const markdown = readFileSync(new URL('../../docs/gitops.md', import.meta.url), 'utf8');
const [argoConfig, fluxConfig] = [...markdown.matchAll(/```yaml.*\n([^`]*)```/g)].map(([, text]) => parse(text));

/** Returns an accepted Budget, a copy with an unobserved generation, and a copy with failed conditions. */
async function createBudgetVariants() {
  const namespace = await createTeamWithBudget();
  const accepted = await waitUntil(async () => {
    const { metadata, status } = await findBudget(namespace);
    return { metadata: { generation: metadata.generation }, status: { conditions: status.conditions } };
  });
  const conditions = accepted.status.conditions.map((condition) => ({ ...condition, status: 'False' }));
  return {
    accepted,
    edited: { ...accepted, metadata: { generation: 2 } },
    invalid: { ...accepted, status: { conditions } },
  };
}

test("Argo CD's health check reflects the status conditions", async () => {
  const redis = new Redis(cluster.redis.url);
  onTestFinished(() => redis.disconnect());
  const script = parse(argoConfig.data['resource.customizations'])['bursar.dev/*']['health.lua'];
  const evaluateHealth = (object) =>
    redis.eval(
      `local obj = cjson.decode(ARGV[1]) return (function() ${script} end)().status`,
      0,
      JSON.stringify(object),
    );
  const { accepted, edited, invalid } = await createBudgetVariants();
  const statuses = await Promise.all([accepted, edited, { metadata: { generation: 1 } }, invalid].map(evaluateHealth));
  expect(statuses).toEqual(['Healthy', 'Progressing', 'Progressing', 'Degraded']);
});

test("Flux's health check reflects the status conditions", async () => {
  const [{ current, failed }] = fluxConfig.spec.healthCheckExprs;
  const name = 'flux-health';
  const toCelLiteral = (value) =>
    JSON.stringify(value).replace(/"observedGeneration":(\d+)|:("(?:[^"\\]|\\.)*")/g, (_, number, text) =>
      number ? `"observedGeneration":dyn(${number})` : `:dyn(${text})`,
    );
  const healthExpressions = Object.values(await createBudgetVariants()).map(({ metadata, status }) => {
    const healthExpression = `(${current}) ? 'current' : (${failed}) ? 'failed' : 'waiting'`;
    return `[${toCelLiteral(status)}].map(status, [${JSON.stringify(metadata)}].map(metadata, ${healthExpression})[0])[0]`;
  });
  const policyPathPrefix = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic';
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['podtemplates'] }];
  const validations = [{ expression: 'false', messageExpression: healthExpressions.join(" + ' ' + ") }];
  await cluster.api.create(`${policyPathPrefix}ies`, {
    metadata: { name },
    spec: { matchConstraints: { resourceRules }, validations },
  });
  await cluster.api.create(`${policyPathPrefix}ybindings`, {
    metadata: { name },
    spec: { policyName: name, validationActions: ['Deny'] },
  });
  const probe = { metadata: { name }, template: { spec: { containers: [{ name: 'app', image: 'app' }] } } };
  await waitUntil(() =>
    expect(cluster.api.create('/api/v1/namespaces/default/podtemplates?dryRun=All', probe)).rejects.toThrow(
      'current waiting failed',
    ),
  );
});
