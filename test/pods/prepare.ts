/** Runs the setup that needs the host's namespaces: downloads the programs, and builds the images as archives. */

import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { addProgram, layOutImage } from '../../scripts/image-root.ts';
import { findProgram } from '../harness/programs.ts';

const directory = process.env.BURSAR_PODS_DIR as string;
for (const name of ['etcd', 'kube-apiserver', 'kubelet', 'kubectl', 'helm'] as const) await findProgram(name);

function buildImage(name: string, instructions: string): void {
  const storageFlags = [
    '--root',
    join(directory, 'storage'),
    '--runroot',
    join(directory, 'run'),
    '--storage-driver=vfs',
  ];
  const runBuildah = (...args: string[]) =>
    execFileSync('buildah', [...storageFlags, ...args], { stdio: ['ignore', 'ignore', 2] });
  const [context, tag] = [join(directory, name), `localhost/${name}:test`];
  writeFileSync(join(context, 'Containerfile'), instructions);
  runBuildah('bud', '--quiet', '--pull-never', '--isolation=chroot', '-t', tag, context);
  runBuildah('push', '--quiet', tag, `docker-archive:${join(directory, `${name}.tar`)}:${tag}`);
}
const getImageRoot = (name: string): string => join(directory, name, 'image');
const BASE_INSTRUCTIONS = 'FROM scratch\nCOPY image/ /\nENV PATH=/usr/local/bin\n';

// Build the Dockerfile's last stage unchanged. The first stage needs a registry, so its script runs here instead.
layOutImage(getImageRoot('bursar'));
const dockerfile = readFileSync('Dockerfile', 'utf8');
buildImage('bursar', dockerfile.slice(dockerfile.lastIndexOf('\nFROM ')).replace('--from=build /image/', 'image/'));

for (const name of ['redis-server', 'redis-cli'] as const)
  addProgram(getImageRoot('redis'), await findProgram(name), name);
buildImage('redis', BASE_INSTRUCTIONS);

addProgram(getImageRoot('pause'), '/bin/sleep', 'sleep');
buildImage('pause', `${BASE_INSTRUCTIONS}CMD ["sleep", "infinity"]`);

addProgram(getImageRoot('app'), process.execPath, 'node');
await build({
  entryPoints: ['test/pods/app.ts'],
  outfile: join(getImageRoot('app'), 'app.mjs'),
  bundle: true,
  format: 'esm',
  platform: 'node',
});
buildImage('app', `${BASE_INSTRUCTIONS}USER 1000\nCMD ["node", "/app.mjs"]`);
