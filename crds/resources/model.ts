import * as z from 'zod';
import { coversOperation, REQUIRED_RATES } from '../price-coverage.ts';
import {
  createResourceSchema,
  extraParametersSchema,
  labelSelectorSchema,
  resourceNameSchema,
  shortStringSchema,
} from './fields.ts';
import { priceSchema } from './price.ts';

const tokenCountSchema = z.int().min(1).max(100_000_000);

const endpointSchema = z.strictObject({
  provider: resourceNameSchema.describe('The Provider to send requests to.'),
  model: z.string().min(1).max(2048).describe("The provider's name for the model, or Azure's deployment."),
  price: priceSchema.optional().describe("Overrides the catalogue's price."),
  priority: z.int().min(0).max(1000).default(0).describe('Lower priorities are tried first.'),
  weight: z
    .int()
    .min(0)
    .max(1_000_000)
    .optional()
    .describe("The endpoint's share of traffic within its priority. With no weights, endpoints are tried in order."),
});

const specSchema = z
  .strictObject({
    name: shortStringSchema.optional().describe('The name that clients send as `model`. Default: metadata.name.'),
    operation: z
      .enum(['chat', 'embedding', 'image', 'speech', 'transcription'])
      .default('chat')
      .describe('The type of model, which determines the routes that serve it.'),
    maxOutputTokens: tokenCountSchema.optional().describe('The output cap for requests that specify none.'),
    contextWindow: tokenCountSchema
      .optional()
      .describe("Tokens to hold for input of unknown size. Default: the catalogue's."),
    extraParameters: extraParametersSchema,
    namespaceSelector: labelSelectorSchema.optional().describe('The namespaces that may use the Model. Default: all.'),
    endpoints: z
      .array(endpointSchema)
      .min(1)
      .max(32)
      .describe('The endpoints that serve the Model. Later ones are fallbacks.'),
  })
  .superRefine(({ operation, endpoints }, context) => {
    const requiredRates = REQUIRED_RATES[operation].map((rates) => rates.join(' and ')).join(', or ');
    for (const [index, { price }] of endpoints.entries()) {
      if (price && !coversOperation(price, operation)) {
        const message = `must have ${requiredRates} for the ${operation} operation; set a rate to 0 if it is free`;
        context.addIssue({ code: 'custom', path: ['endpoints', index, 'price'], message });
      }
    }
  });

export const modelSchema = createResourceSchema('Model', specSchema).describe(
  'A model name that clients request. It defines an alias, a fallback chain or a price.',
);
export type Model = z.output<typeof modelSchema>;
