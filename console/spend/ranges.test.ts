import { expect, test } from 'vitest';
import { listDays, listRangeOptions } from './ranges.ts';

test('ranges end no later than today, and month ranges handle year boundaries and leap days', () => {
  const ranges = Object.fromEntries(
    listRangeOptions(Date.parse('2028-03-31T23:30:00Z')).map((range) => [range.id, range]),
  );
  expect(ranges['7d']).toMatchObject({ from: '2028-03-25', to: '2028-03-31' });
  expect(listDays(ranges['2028-02'])).toHaveLength(29);
  expect(ranges['2027-12']).toMatchObject({ title: 'December 2027', from: '2027-12-01', to: '2027-12-31' });
  expect(listRangeOptions(Date.parse('2027-01-02'))[3]).toMatchObject({ from: '2027-01-01', to: '2027-01-02' });
});
