import type { StopReason } from '../translation/response.ts';

export const WIRE_STOP_REASONS: Record<StopReason, string> = {
  end: 'end_turn',
  'stop-sequence': 'stop_sequence',
  length: 'max_tokens',
  'context-full': 'model_context_window_exceeded',
  'tool-calls': 'tool_use',
  filtered: 'refusal',
};

const STOP_REASON_BY_WIRE_VALUE = new Map<unknown, StopReason>([
  ...Object.entries(WIRE_STOP_REASONS).map(([reason, wireValue]) => [wireValue, reason as StopReason] as const),
  // Like `max_tokens`, these values mean that the response is incomplete.
  ['pause_turn', 'length'],
  ['server_timeout', 'length'],
  ['schema_enforcement_failed', 'length'],
]);

export function parseStopReason(wireValue: unknown): StopReason {
  return STOP_REASON_BY_WIRE_VALUE.get(wireValue) ?? 'end';
}
