import { expect, test } from 'vitest';
import { RolloutTracker } from './rollouts.ts';

test('a sidecar on an older version still counts for the resources that have not changed since', () => {
  const tracker = new RolloutTracker();
  const countSidecars = (generation, version, sidecarVersions) =>
    Object.fromEntries(
      tracker.countSidecars(
        [
          { uid: 'edited', generation },
          { uid: 'unchanged', generation: 1 },
        ],
        version,
        sidecarVersions.map((configVersion) => ({ configVersion })),
      ),
    );
  countSidecars(1, 'a', ['a', 'a']);
  expect(countSidecars(2, 'b', ['a', 'b'])).toEqual({
    edited: { upToDate: 1, live: 2 },
    unchanged: { upToDate: 2, live: 2 },
  });
});
