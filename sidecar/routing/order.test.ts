import { expect, test } from 'vitest';
import { orderByPriorityAndWeight } from './order.ts';

test('orders endpoints of the lowest priority value by weight, and keeps unweighted endpoints in order', () => {
  const endpoints = [
    { id: 'heavy', priority: 0, weight: 3 },
    { id: 'light', priority: 0, weight: 1 },
    { id: 'drained', priority: 0, weight: 0 },
    { id: 'second', priority: 1 },
    { id: 'third', priority: 1 },
  ];
  let seed = 1;
  const generateRandom = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  const orders = Array.from({ length: 10_000 }, () =>
    orderByPriorityAndWeight(endpoints, generateRandom).map(({ id }) => id),
  );
  expect(orders.filter(([first]) => first === 'heavy').length / orders.length).toBeCloseTo(0.75, 1);
  expect(new Set(orders.map((order) => order.slice(2).join()))).toEqual(new Set(['drained,second,third']));
});
