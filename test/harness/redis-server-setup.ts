import { setTimeout as sleep } from 'node:timers/promises';
import { getRedisImage } from './redis-server-container.ts';

const DETECTION_TIMEOUT_MS = 5000;

/**
 * Global setup: sets BURSAR_TEST_REDIS_RUNTIME to `container` or `local` for every test file.
 * A value that is already set is kept, and skips the detection.
 */
export default async function selectRedisRuntime(): Promise<void> {
  process.env.BURSAR_TEST_REDIS_RUNTIME ||= await detectRuntime();
}

async function detectRuntime(): Promise<'container' | 'local'> {
  const { getContainerRuntimeClient, ImageName } = await import('testcontainers');
  const engine = await Promise.race([
    getContainerRuntimeClient().catch(() => undefined),
    sleep(DETECTION_TIMEOUT_MS, undefined, { ref: false }),
  ]);
  // Ports are published on the engine's loopback interface, which is unreachable if the engine is on another host.
  if (!engine?.info.containerRuntime.hostIps.some(({ address }) => address === '127.0.0.1')) return 'local';

  const image = getRedisImage();
  try {
    // Pulled here, so that the download does not count against a test's timeout.
    await engine.image.pull(ImageName.fromString(image));
    return 'container';
  } catch (error) {
    console.warn(`Using the local redis-server, because the image ${image} could not be pulled: ${error}`);
    return 'local';
  }
}
