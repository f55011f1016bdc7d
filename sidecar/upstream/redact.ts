/** Removes credentials and account ids from a provider's message, since organizations may share its account. */

import type { ProviderConfig } from '../../config/sidecar-config.ts';

const MAX_MESSAGE_LENGTH = 1000;
const REDACTED = '[redacted]';

const SENSITIVE_PATTERN = new RegExp(
  [
    // API keys, complete or partly masked.
    /\b(?:sk|gsk|csk|xai|hf)[-_][\w*.-]{4,}/,
    /\b(?:AIza|AKIA|ASIA|ABSK|ya29\.|eyJ)[\w*.+/=-]{8,}/,
    /\bBearer\s+\S{8,}/,
    /[\w-]*\*{3,}[\w-]*/,
    // Organizations, projects, users and accounts. An id has a digit or a capital; a field name has neither.
    /\b(?:org|proj|user|acct|account|team|wrkspc)[-_](?=[\w-]*[\dA-Z])[\w-]+/,
    /\barn:[\w-]+:[^\s"']+/,
    /\bprojects?(?:\/|_number:|_id:|=)[\w.:-]+/,
    /\b\d{12}\b/,
    /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/,
    /[\w.+-]+@[\w-]+\.[\w.-]+/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

export function redactMessage(message: string, { apiKey, awsCredentials, project }: ProviderConfig): string {
  let text = message;
  for (const secret of [apiKey, project, ...Object.values(awsCredentials ?? {})]) {
    // A placeholder key such as "x" would match much of the message.
    if (secret && secret.length >= 4) text = text.replaceAll(secret, REDACTED);
  }
  return text
    .slice(0, 2 * MAX_MESSAGE_LENGTH)
    .replace(SENSITIVE_PATTERN, REDACTED)
    .slice(0, MAX_MESSAGE_LENGTH);
}
