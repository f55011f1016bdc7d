/** Matches label selectors and model name patterns. */

export type Labels = Record<string, string>;

export interface LabelRequirement {
  key: string;
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  values?: string[] | undefined;
}

export interface LabelSelector {
  matchLabels?: Labels | undefined;
  matchExpressions?: LabelRequirement[] | undefined;
}

/** An absent or empty selector selects everything. */
export function matchesSelector(selector: LabelSelector | undefined, labels: Labels): boolean {
  const expected = selector?.matchLabels;
  for (const key in expected) if (labels[key] !== expected[key]) return false;
  return selector?.matchExpressions?.every((requirement) => matchesRequirement(requirement, labels)) ?? true;
}

function matchesRequirement({ key, operator, values = [] }: LabelRequirement, labels: Labels): boolean {
  const hasLabel = Object.hasOwn(labels, key);
  if (operator === 'Exists') return hasLabel;
  if (operator === 'DoesNotExist') return !hasLabel;
  const hasListedValue = hasLabel && values.includes(labels[key] as string);
  return operator === 'In' ? hasListedValue : !hasListedValue;
}

/** `*` matches any sequence of characters, including slashes. If `patterns` is undefined, every name matches. */
export function matchesModel(patterns: readonly string[] | undefined, name: string): boolean {
  return patterns === undefined || patterns.some((pattern) => matchesPattern(pattern, name));
}

// Searches for each literal in order, because a regular expression with several wildcards can backtrack for minutes.
function matchesPattern(pattern: string, name: string): boolean {
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return pattern === name;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const literal of rest) {
    const matchIndex = name.indexOf(literal, position);
    if (matchIndex < 0) return false;
    position = matchIndex + literal.length;
  }
  return name.length - last.length >= position && name.endsWith(last);
}
