import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { matchesSelector } from '../../core/selectors.ts';
import { CHART_DIRECTORY } from '../harness/cluster.ts';
import type { PodSidecar } from '../harness/cluster-sidecar.ts';
import { waitUntil } from '../harness/poll.ts';
import { cluster, createOrganization, createResource, useSpendCluster } from './fixture.ts';

useSpendCluster();

const rules = parse(readFileSync(join(CHART_DIRECTORY, 'monitoring/rules.yaml'), 'utf8'));
const dashboard = JSON.parse(readFileSync(join(CHART_DIRECTORY, 'monitoring/dashboard.json'), 'utf8'));

describe('monitoring', () => {
  let sidecar: PodSidecar;

  beforeAll(async () => {
    sidecar = await createOrganization('watched');
    // The ClusterBudget metrics have series only if a ClusterBudget exists.
    const namespaceSelector = { matchLabels: { division: 'retail' } };
    await createResource('ClusterBudget', 'retail', { amount: 1, period: 'total', namespaceSelector });
    await waitUntil(async () =>
      expect(await (await cluster.operators.findLeader()).getMetrics()).toContain('\nbursar_cluster_budget_spent_usd{'),
    );
  });

  test('every metric and label that the dashboard and the rules use is in a real scrape', async () => {
    await createResource('Budget', 'watched/soft', { amount: 0.0004, period: 'total', action: 'Warn' });
    await waitUntil(async () => expect((await sidecar.getLimits()).budgets).toHaveLength(1));
    for (const model of ['smart', 'smart', 'broken', 'unknown']) await sidecar.postChat({ model });

    const expressions = [
      ...rules.groups.flatMap((group) => group.rules.map(({ expr }) => expr)),
      ...dashboard.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr)),
      dashboard.templating.list[1].query,
    ];
    const extractMetricNames = (expression) => expression.match(/\b(bursar|gen_ai_server|gen_ai_client)_\w+/g);
    const extractLabelNames = (expression) =>
      [...expression.matchAll(/by \((.*?)\)|(\w+)=~?"/g)].flatMap(([, list, label]) => list?.split(', ') ?? label);

    const scrape = await waitUntil(async () => {
      const text = (await (await cluster.operators.findLeader()).getMetrics()) + (await sidecar.getMetrics());
      expect(text).toContain('bursar_budget_spent_usd{organization="watched",budget="soft",action="Warn"} 0.001\n');
      expect(text).toContain('bursar_wallet_balance_usd{organization="watched"} 99.999\n');
      expect(text).toContain('bursar_workload_spend_today_usd{organization="watched",workload="Pod/app"}');
      return text;
    });
    const findSeries = (metric) => scrape.match(new RegExp(`^${metric}[{ ].*`, 'gm')) ?? [];
    expect(expressions.flatMap(extractMetricNames).filter((metric) => findSeries(metric).length === 0)).toEqual([]);
    for (const expression of expressions) {
      const series = extractMetricNames(expression).flatMap(findSeries).join();
      // Prometheus adds `namespace`.
      const missingLabels = extractLabelNames(expression).filter((label) => !new RegExp(`[{,]${label}="`).test(series));
      expect(
        missingLabels.filter((label) => label !== 'namespace'),
        expression,
      ).toEqual([]);
    }
  });

  test('the chart adds its objects only when enabled, and its PodMonitors select real pods and ports', async () => {
    const renderChart = async (...flags) => {
      const { stdout } = await cluster.helm(['template', 'bursar', CHART_DIRECTORY, '--kube-version=1.34.0', ...flags]);
      return parseAllDocuments(stdout).flatMap((document) => document.toJS() ?? []);
    };
    const enableFlags = ['podMonitor', 'rules', 'dashboard'].map((part) => `--set=monitoring.${part}.enabled=true`);
    const [defaultObjects, allObjects] = await Promise.all([
      renderChart(),
      renderChart(...enableFlags, '--set=monitoring.rules.labels.release=main'),
    ]);
    expect(allObjects.length - defaultObjects.length).toBe(4);
    const findObject = (kind, name) =>
      allObjects.find((object) => object.kind === kind && object.metadata.name === name);
    expect(findObject('PrometheusRule', 'bursar')).toMatchObject({
      metadata: { labels: { release: 'main' } },
      spec: rules,
    });
    expect(JSON.parse(findObject('ConfigMap', 'bursar-dashboard').data['bursar.json'])).toEqual(dashboard);

    const pods = {
      'bursar-operator': findObject('Deployment', 'bursar').spec.template,
      'bursar-sidecars': sidecar.pod,
    };
    for (const [name, { metadata, spec }] of Object.entries(pods)) {
      const { selector, podMetricsEndpoints } = findObject('PodMonitor', name).spec;
      const ports = (spec.initContainers ?? spec.containers)[0].ports.map((port) => port.name);
      expect(matchesSelector(selector, metadata.labels)).toBe(true);
      expect(ports).toContain(podMetricsEndpoints[0].port);
    }
  });
});
