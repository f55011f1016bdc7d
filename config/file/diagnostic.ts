export type FieldPath = readonly PropertyKey[];
export type Severity = 'error' | 'warning' | 'note';

/** A message about a config file. Only the severity `error` prevents the file from being used. */
export interface Diagnostic {
  severity: Severity;
  line?: number;
  /** The resource and field path, such as `Budget "monthly" spec.amount`. */
  field?: string;
  /** The cause and how to fix it. */
  message: string;
}

/** Formats as `file:line: ...`, which editors and CI systems link. Non-printing characters are escaped. */
export function formatDiagnostic(file: string, { severity, line, field, message }: Diagnostic): string {
  const parts = [line === undefined ? file : `${file}:${line}`, severity, field, message];
  return parts
    .filter(Boolean)
    .join(': ')
    .replace(/(?! )[\p{C}\p{Z}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

export function formatPath(path: FieldPath): string {
  return path
    .map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index ? '.' : ''}${String(key)}`))
    .join('');
}

export function isError({ severity }: Diagnostic): boolean {
  return severity === 'error';
}
