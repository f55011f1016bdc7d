/** The fields that usage can be grouped by. The last four match the order of a `UsageRowKey`. */
export const DIMENSIONS = ['day', 'organization', 'caller', 'workload', 'provider', 'model'] as const;

export type Dimension = (typeof DIMENSIONS)[number];

export const DIMENSIONS_HELP: string = `some of ${DIMENSIONS.join(', ')}, separated by commas`;

/** Returns undefined if `text` contains a name that is not a dimension. */
export function parseDimensions(text: string): Dimension[] | undefined {
  const names = [...new Set(text.toLowerCase().match(/[^\s,]+/g))] as Dimension[];
  return names.every((name) => DIMENSIONS.includes(name)) ? names : undefined;
}
