import { join } from 'node:path';
import { type PackageSource, runInstaller } from './program-resolver.ts';

export const CONDA_FORGE: PackageSource = {
  name: 'conda-forge',
  installers: ['micromamba', 'conda'],
  directoryPrefix: '',
  installPackage(installer, packageSpec, directory) {
    const channelFlags = ['--override-channels', '-c', 'conda-forge'];
    const args = ['create', '--yes', '--prefix', join(directory, 'env'), ...channelFlags, packageSpec];
    return runInstaller(installer, args);
  },
};
