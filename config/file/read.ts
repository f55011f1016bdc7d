import { createReadStream } from 'node:fs';
import { getSystemErrorMap } from 'node:util';

/** Fits about 20,000 ApiKeys, and exceeds the 1 MiB size limit of a ConfigMap. */
const MAX_FILE_MIB = 4;

/** Reads `file`, or standard input if `file` is `-`. */
export async function readConfigFile(file: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      sizeBytes += chunk.length;
      if (sizeBytes > MAX_FILE_MIB * 2 ** 20) throw new Error(`a config file may be at most ${MAX_FILE_MIB} MiB`);
      chunks.push(chunk);
    }
  } catch (error) {
    const { errno = 0, message } = error as NodeJS.ErrnoException;
    throw new Error(`cannot read ${file}: ${getSystemErrorMap().get(errno)?.[1] ?? message}`);
  }
  return Buffer.concat(chunks);
}
