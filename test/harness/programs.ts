/** The external programs that tests and benchmarks run. */

import { CONDA_FORGE } from '../../cli/dev/conda-forge.ts';
import { type ProgramSpec, resolveProgram } from '../../cli/dev/program-resolver.ts';
import { REDIS_PACKAGE } from '../../cli/dev/redis.ts';
import { DEBIAN } from './programs-debian.ts';

function defineCondaPackage(packageSpec: string, minVersion: string, versionArgs?: string[]): ProgramSpec {
  return { source: CONDA_FORGE, packageSpec, minVersion, versionArgs };
}

const KUBERNETES_SERVER = defineCondaPackage('kubernetes-server=1.34.3', '1.34');

const PROGRAMS = {
  'redis-server': REDIS_PACKAGE,
  'redis-cli': REDIS_PACKAGE,
  'valkey-server': defineCondaPackage('valkey-server=9.1.0', '7.2'),
  'kube-apiserver': KUBERNETES_SERVER,
  'kube-controller-manager': KUBERNETES_SERVER,
  'kube-scheduler': KUBERNETES_SERVER,
  kubelet: KUBERNETES_SERVER,
  // kubectl is supported within one minor version of the API server.
  kubectl: defineCondaPackage('kubernetes-client=1.34.3', '1.33', ['version', '--client']),
  etcd: defineCondaPackage('etcd=3.4.16', '3.4'),
  helm: defineCondaPackage('kubernetes-helm=4.2.0', '3.14', ['version', '--short']),
  // conda-forge's Prometheus package has no promtool.
  promtool: { source: DEBIAN, packageSpec: 'prometheus', minVersion: '2.40' },
  nginx: defineCondaPackage('nginx=1.31.1', '1.20', ['-v']),
  wrk: defineCondaPackage('wrk=4.2.0', '4.1'),
} satisfies Record<string, ProgramSpec>;

export type ProgramName = keyof typeof PROGRAMS;
export const PROGRAM_NAMES = Object.keys(PROGRAMS) as ProgramName[];

/** Returns the program's path, and installs the program on first use if PATH has no recent version. */
export function findProgram(name: ProgramName): Promise<string> {
  return resolveProgram(name, PROGRAMS[name]);
}
