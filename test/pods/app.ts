/** An OpenAI client application with no Bursar-specific code or configuration. */

import OpenAI from 'openai';

const client = new OpenAI({ maxRetries: 0 });
const request = { model: 'smart', messages: [{ role: 'user' as const, content: 'Hi' }] };

const response = await client.chat.completions.create(request);
console.log(`response: ${response.choices[0]?.message.content}`);
console.log(`stream: ${await client.chat.completions.stream(request).finalContent()}`);
