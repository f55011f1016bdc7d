import * as z from 'zod';
import { decimalSchema } from './fields.ts';

const createRateSchema = (description: string): z.ZodOptional<typeof decimalSchema> =>
  decimalSchema.optional().describe(description);

export const priceSchema = z.strictObject({
  input: createRateSchema('USD per million input tokens.'),
  output: createRateSchema('USD per million output tokens, reasoning included.'),
  cacheRead: createRateSchema('USD per million tokens read from the prompt cache. Default: input.'),
  cacheWrite: createRateSchema('USD per million tokens written to the prompt cache. Default: input.'),
  cacheWrite1h: createRateSchema('USD per million tokens cached for an hour. Default: cacheWrite.'),
  inputAudio: createRateSchema('USD per million audio input tokens. Default: input.'),
  outputAudio: createRateSchema('USD per million audio output tokens. Default: output.'),
  inputImage: createRateSchema('USD per million image input tokens. Default: input.'),
  outputImage: createRateSchema('USD per million image output tokens. Default: output.'),
  perImage: createRateSchema('USD per generated image.'),
  perMillionCharacters: createRateSchema('USD per million characters of synthesized speech.'),
  perSecond: createRateSchema('USD per second of audio.'),
  perSearch: createRateSchema('USD per web search that the provider runs. Default: 0.01.'),
  perFileSearch: createRateSchema('USD per file search that the provider runs. Default: 0.0025.'),
  perContainer: createRateSchema(
    'USD per GB of each container that the provider starts to run code. Default: 0.03. On Messages, USD per request that runs code. Default: 0.004166667.',
  ),
  toolImage: createRateSchema(
    "USD per million tokens that the provider's image tool generates. Default: outputImage, else 30.",
  ),
});

export type Price = z.output<typeof priceSchema>;
