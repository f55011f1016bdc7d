import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type PackageSource, runInstaller } from '../../cli/dev/program-resolver.ts';

/** Only extracts the package, so no maintainer script runs and no service starts. */
export const DEBIAN: PackageSource = {
  name: 'Debian',
  installers: ['apt-get'],
  directoryPrefix: 'debian-',
  async installPackage(aptGet, packageSpec, directory) {
    const aptDirectory = join(directory, 'apt');
    await mkdir(join(aptDirectory, 'lists', 'partial'), { recursive: true });
    // A new machine has no package lists, and only root may update the system's lists.
    const flags = ['-qq', '-o', `Dir::State::Lists=${aptDirectory}/lists`, '-o', `Dir::Cache=${aptDirectory}`];
    await runInstaller(aptGet, [...flags, 'update']);
    await runInstaller(aptGet, [...flags, 'download', packageSpec], aptDirectory);
    const archive = (await readdir(aptDirectory)).find((name) => name.endsWith('.deb'));
    if (!archive || !(await runInstaller('dpkg-deb', ['--extract', archive, 'root'], aptDirectory))) return false;
    await rename(join(aptDirectory, 'root', 'usr'), join(directory, 'env'));
    await rm(aptDirectory, { recursive: true });
    return true;
  },
};
