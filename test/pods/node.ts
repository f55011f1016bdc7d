/** Runs a node in this network namespace: containerd, a kubelet, a scheduler, and stubs for DNS and kube-proxy. */

import { createSocket } from 'node:dgram';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import type { Cluster } from '../harness/cluster.ts';
import { requireSuccess, runProcess, startDaemon } from '../harness/process.ts';
import { findProgram } from '../harness/programs.ts';

export const NODE_ADDRESS = '192.0.2.1';

export async function startNode({ directory, getKubeconfig, kubectl }: Cluster, imageDirectory: string): Promise<void> {
  const writeConfigFile = (name: string, content: string | object): string => {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
    return path;
  };
  const startLoggedDaemon = (name: string, program: string, args: string[]) =>
    startDaemon(program, args, join(directory, `${name}.log`));

  const ipam = { type: 'host-local', subnet: '192.0.2.0/24', gateway: NODE_ADDRESS, routes: [{ dst: '0.0.0.0/0' }] };
  const cniConfigFile = writeConfigFile('cni/pods.conf', {
    cniVersion: '0.3.1',
    name: 'pods',
    type: 'bridge',
    bridge: 'pods',
    ipam,
  });
  const containerdConfig = `version = 2
    root = "${directory}/containerd"
    plugins."io.containerd.internal.v1.opt".path = "${directory}/opt"
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "localhost/pause:test"
    disable_cgroup = true
    disable_hugetlb_controller = true
    disable_apparmor = true
    restrict_oom_score_adj = true
    cni = { bin_dir = "/usr/lib/cni", conf_dir = "${dirname(cniConfigFile)}" }`;
  const containerd = startLoggedDaemon('containerd', 'containerd', [
    '--config',
    writeConfigFile('containerd.toml', containerdConfig),
  ]);
  await containerd.waitUntilReady(async () => requireSuccess(await runProcess('ctr', ['version'], {})));
  for (const archive of readdirSync(imageDirectory).filter((name) => name.endsWith('.tar'))) {
    requireSuccess(await runProcess('ctr', ['-n', 'k8s.io', 'images', 'import', join(imageDirectory, archive)], {}));
  }

  const kubeletConfigFile = writeConfigFile('kubelet.json', {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    address: '127.0.0.1',
    containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    featureGates: { KubeletInUserNamespace: true },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    oomScoreAdj: 0,
    failSwapOn: false,
    makeIPTablesUtilChains: false,
    hairpinMode: 'none',
    resolvConf: '',
    clusterDNS: [NODE_ADDRESS],
    volumePluginDir: join(directory, 'flex'),
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '100Mi' },
  });
  const kubeconfig = `--kubeconfig=${getKubeconfig('admin')}`;
  startLoggedDaemon('scheduler', await findProgram('kube-scheduler'), [
    kubeconfig,
    '--secure-port=0',
    '--leader-elect=false',
  ]);
  const nodeFlags = ['--hostname-override=localhost', `--node-ip=${NODE_ADDRESS}`];
  const kubelet = startLoggedDaemon('kubelet', await findProgram('kubelet'), [
    kubeconfig,
    `--config=${kubeletConfigFile}`,
    ...nodeFlags,
  ]);
  await kubelet.waitUntilReady(() => kubectl(['wait', '--for=condition=Ready', 'node/localhost']));
}

type Address = [host: string, port: number];

export function forwardTcp([host, port]: Address, resolveTarget: () => Address | Promise<Address>): void {
  createServer(async (client) => {
    client.on('error', () => {});
    try {
      const [host, port] = await resolveTarget();
      pipeline(client, connect({ host, port }), client, () => {});
    } catch {
      client.destroy();
    }
  }).listen(port, host);
}

/** Resolves `names` to the node's address, and responds to all other names with NXDOMAIN. */
export function serveDns(names: string[]): void {
  const encodedNames = names.map(
    (name) => `${name.replace(/([^.]+)\.?/g, (_, label) => String.fromCharCode(label.length) + label)}\0`,
  );
  const socket = createSocket('udp4', (query, { address, port }) => {
    const nameEnd = query.indexOf(0, 12) + 1;
    const isKnown = encodedNames.includes(query.toString('latin1', 12, nameEnd));
    const hasAnswer = isKnown && query.readUInt16BE(nameEnd) === 1;
    const header = [...query.subarray(0, 2), 0x81, isKnown ? 0x80 : 0x83, 0, 1, 0, Number(hasAnswer), 0, 0, 0, 0];
    const answerRecord = hasAnswer
      ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 30, 0, 4, ...NODE_ADDRESS.split('.').map(Number)]
      : [];
    socket.send(Buffer.from([...header, ...query.subarray(12, nameEnd + 4), ...answerRecord]), port, address);
  });
  socket.bind(53, NODE_ADDRESS);
}
