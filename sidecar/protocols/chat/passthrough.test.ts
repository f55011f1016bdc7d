import { expect, test } from 'vitest';
import { createAdapter } from '../../providers/openai/index.ts';
import { chatRoute } from '../../routes/chat.ts';

test.each([
  ['https://api.deepseek.com/v1', 'max_tokens'],
  ['https://api.mistral.ai/v1', 'max_tokens'],
  ['http://models.inference.svc:11434/v1', 'max_tokens'],
  ['http://vllm.inference.svc:8000/v1', 'max_completion_tokens'],
])("%s receives the client's max_completion_tokens as %s", (baseUrl, field) => {
  const baseBody = { model: 'm', messages: [{ role: 'user', content: 'Hi' }] };
  const request = chatRoute.parseRequest(Buffer.from(JSON.stringify({ ...baseBody, max_completion_tokens: 80 })), {});
  const exchange = createAdapter({ baseUrl }).createExchange(request, {
    model: 'm',
    extraFields: [],
    omittedFields: [],
  });
  expect(JSON.parse(Buffer.concat(exchange.buildRequest().body))).toEqual({ ...baseBody, [field]: 80 });
});
