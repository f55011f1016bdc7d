/** Writes the container image's files to the given directory, from dist/ and the running Node. Linux only. */

import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** Copies a program to /usr/local/bin under `root`, with the shared libraries that it links. */
export function addProgram(root: string, program: string, name: string): void {
  cpSync(realpathSync(program), join(root, 'usr/local/bin', name));
  for (const [, library = ''] of execFileSync('ldd', [program], { encoding: 'utf8' }).matchAll(/(\/\S+) \(0x/g)) {
    // The dynamic loader has a fixed path, and finds the other libraries in /lib.
    const target = library.includes('/ld-') ? library : join('lib', basename(library));
    cpSync(realpathSync(library), join(root, target));
  }
}

export function layOutImage(root: string): void {
  const writeFile = (path: string, text: string): void => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  };
  addProgram(root, process.execPath, 'node');
  writeFile('etc/passwd', 'bursar:x:65532:65532::/:/sbin/nologin\n');
  writeFile('etc/nsswitch.conf', 'hosts: files dns\n');
  writeFile('app/package.json', '{"type": "module"}\n');
  cpSync('dist', join(root, 'app/dist'), { recursive: true });
  cpSync('LICENSE', join(root, 'app/LICENSE'));
}

if (import.meta.main) layOutImage(process.argv[2] ?? '.bursar/image');
