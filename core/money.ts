/** Money is counted in integer nano-dollars and shown as a decimal string of USD. */

const NANO_DIGITS = 9;
const NANO_PER_USD = 1_000_000_000n;

/** One billion dollars, which fits Redis' signed 64-bit counters with headroom. */
export const MAX_NANO_USD: bigint = 1_000_000_000n * NANO_PER_USD;

export const DECIMAL_PATTERN: RegExp = /^\d{1,10}(\.\d{1,9})?$/;

/** Converts USD to nano-dollars. A number is converted through its decimal representation, to avoid rounding errors. */
export function toNano(amount: string | number): bigint {
  const [integer = '0', fraction = ''] = toDecimal(amount).split('.');
  return BigInt(integer + fraction.padEnd(NANO_DIGITS, '0').slice(0, NANO_DIGITS));
}

export function toDecimal(amount: string | number): string {
  if (typeof amount === 'string') return amount;
  // `String()` uses exponent notation below 1e-6.
  return amount > 0 && amount < 1e-6 ? amount.toFixed(NANO_DIGITS) : String(amount);
}

export function formatUsd(nanoUsd: bigint | number): string {
  if (nanoUsd < 0) return `-${formatUsd(-nanoUsd)}`;
  const digits = String(nanoUsd).padStart(NANO_DIGITS + 1, '0');
  const pointIndex = digits.length - NANO_DIGITS;
  let end = digits.length;
  while (end > pointIndex && digits[end - 1] === '0') end--;
  return end === pointIndex
    ? digits.slice(0, pointIndex)
    : `${digits.slice(0, pointIndex)}.${digits.slice(pointIndex, end)}`;
}
