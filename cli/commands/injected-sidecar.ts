import { type ManagedSidecarOptions, startManagedSidecar } from '../../sidecar/managed/run.ts';
import { waitForStopSignal } from '../serving.ts';

interface InjectedSidecarFlags extends Omit<ManagedSidecarOptions, 'operatorUrl' | 'ca' | 'graceMs'> {
  operator: string;
  graceSeconds: number;
}

/** Runs `bursar sidecar --operator URL`. */
export async function runInjectedSidecar({ operator, graceSeconds, ...flags }: InjectedSidecarFlags): Promise<void> {
  if (!operator.startsWith('https://') || !URL.canParse(operator)) {
    throw new Error('--operator must be an https URL, such as https://bursar.bursar-system.svc');
  }
  const stopSignal = waitForStopSignal();
  const ca = process.env.BURSAR_OPERATOR_CA;
  const startup = startManagedSidecar({ ...flags, operatorUrl: operator, ca, graceMs: graceSeconds * 1000 });
  // Until the first config has arrived there is nothing to drain.
  const close = await Promise.race([startup, stopSignal.then(() => undefined)]);
  await stopSignal;
  await close?.();
  process.exit();
}
