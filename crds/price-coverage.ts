import type { Price } from './resources/price.ts';

type RateField = keyof Price;

/** A price covers an operation if it has every rate in one of these sets. A missing rate is never treated as 0. */
export const REQUIRED_RATES = {
  chat: [['input', 'output']],
  embedding: [['input']],
  image: [['perImage'], ['input', 'output']],
  speech: [['perMillionCharacters'], ['input', 'output']],
  transcription: [['perSecond'], ['input', 'output']],
} satisfies Record<string, RateField[][]>;

type Operation = keyof typeof REQUIRED_RATES;

export function coversOperation(price: Partial<Record<RateField, unknown>>, operation: Operation): boolean {
  return REQUIRED_RATES[operation].some((rates) => rates.every((rate) => price[rate] !== undefined));
}
