/** Validates the request fields that Bursar reads. The provider validates the rest. */

import { ApiError } from '../../core/errors.ts';
import { getPrefix, type Text } from '../json/text.ts';
import { isObject, type JsonObject } from '../json/values.ts';

export function createParamError(param: string, expected: string): ApiError {
  return new ApiError('invalid_request', `${param} must be ${expected}`, { param });
}

export function parseModelName({ model }: JsonObject): string {
  if (typeof model !== 'string' || model === '' || model.length > 256) {
    throw createParamError('model', 'a non-empty string of at most 256 characters');
  }
  return model;
}

/** Like the official SDKs, the `parseOptionalX` functions treat null as absent. */
export function parseOptionalInteger(value: unknown, param: string, min: number, max: number): number | undefined {
  if (value == null) return undefined;
  if (!Number.isInteger(value) || (value as number) < min || (value as number) > max) {
    throw createParamError(param, `an integer from ${min} to ${max}`);
  }
  return value as number;
}

export function parseOptionalOutputCap(value: unknown, param: string): number | undefined {
  return parseOptionalInteger(value, param, 1, 2 ** 31 - 1);
}

export function parseOptionalBoolean(value: unknown, param: string): boolean {
  if (value != null && typeof value !== 'boolean') throw createParamError(param, 'true or false');
  return value === true;
}

export function parseOptionalObject(value: unknown, param: string): JsonObject | undefined {
  if (value == null) return undefined;
  if (!isObject(value)) throw createParamError(param, 'an object');
  return value;
}

export function parseOptionalArray(value: unknown, param: string): unknown[] | undefined {
  if (value == null) return undefined;
  if (!Array.isArray(value)) throw createParamError(param, 'an array');
  return value;
}

export function parseNonEmptyArray(value: unknown, param: string): unknown[] {
  if (!Array.isArray(value) || value.length === 0) throw createParamError(param, 'a non-empty array');
  return value;
}

export function parseNonEmptyString(value: unknown, param: string): string {
  if (typeof value !== 'string' || value === '') throw createParamError(param, 'a non-empty string');
  return value;
}

/** Detects a URL such as `gs://…` or `file://…`, which a provider would read with its own permissions. */
export function isPrivateUrl(url: Text | undefined): boolean {
  return url !== undefined && /^\s*(?!https?:|data:)[a-z][a-z\d+.-]{0,30}:/i.test(getPrefix(url));
}

/** For a parameter that would make the provider do work whose usage no response reports. */
export function createUnmeterableError(param: string, feature: string): ApiError {
  return new ApiError('unsupported_parameter', `${feature} is unsupported: its cost cannot be metered`, { param });
}
