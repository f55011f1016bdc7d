import type { JsonObject } from '../json/values.ts';
import type { UpstreamTarget } from './exchange.ts';
import type { ParsedRequest } from './request.ts';

export function getExtraParameters({ body }: ParsedRequest, { extraFields }: UpstreamTarget): JsonObject | undefined {
  return extraFields.length === 0 ? undefined : Object.fromEntries(extraFields.map((name) => [name, body.value[name]]));
}

/** Partitions `extras` by name, for an API that takes model-specific settings in a nested object. */
export function splitExtraParameters(
  extras: JsonObject | undefined,
  topLevelPattern: RegExp,
): { top: JsonObject; nested: JsonObject } {
  const entries = Object.entries(extras ?? {});
  return {
    top: Object.fromEntries(entries.filter(([name]) => topLevelPattern.test(name))),
    nested: Object.fromEntries(entries.filter(([name]) => !topLevelPattern.test(name))),
  };
}
