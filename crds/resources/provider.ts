import * as z from 'zod';
import { parseDurationMs } from '../../core/duration.ts';
import {
  createResourceSchema,
  decimalSchema,
  durationSchema,
  extraParametersSchema,
  labelSelectorSchema,
  resourceNameSchema,
  shortStringSchema,
  stringListSchema,
} from './fields.ts';
import { priceSchema } from './price.ts';

const secretSourceSchema = z
  .strictObject({
    secretRef: z
      .strictObject({
        name: resourceNameSchema.describe("A Secret in the operator's namespace."),
        key: shortStringSchema.describe('The key within the Secret.'),
      })
      .optional()
      .describe('Reads the value from a Secret.'),
    env: shortStringSchema
      .optional()
      .describe('Reads the value from this environment variable. For config files only.'),
  })
  .refine(({ secretRef, env }) => !secretRef !== !env, 'must have exactly one of secretRef and env');

export type SecretSource = z.output<typeof secretSourceSchema>;

const httpUrlSchema = z
  .url({ protocol: /^https?$/, error: 'must be an http or https URL, such as https://api.openai.com/v1' })
  .max(2048);

const urlSegmentSchema = z
  .string()
  .max(63)
  .regex(/^[A-Za-z0-9][-A-Za-z0-9_.:]*$/, 'must be letters, digits and dashes, such as us-east-1');

const specSchema = z
  .strictObject({
    type: z
      .enum(['openai', 'azure', 'anthropic', 'gemini', 'vertex', 'bedrock'])
      .describe("The provider's API format. Compatible servers, such as vLLM, are openai."),
    baseUrl: httpUrlSchema
      .optional()
      .describe("The base URL, in the form that the vendor's SDK accepts. The default depends on type."),
    credentials: secretSourceSchema.optional().describe('The API key.'),
    serviceAccount: secretSourceSchema
      .optional()
      .describe("vertex: a service account's JSON key, in place of an API key."),
    awsCredentials: z
      .strictObject({
        accessKeyId: secretSourceSchema.describe('The access key id.'),
        secretAccessKey: secretSourceSchema.describe('The secret access key.'),
        sessionToken: secretSourceSchema.optional().describe('The session token of temporary credentials.'),
      })
      .optional()
      .describe('bedrock: keys for SigV4, in place of an API key.'),
    apiVersion: urlSegmentSchema.optional().describe('azure, gemini, vertex: the API version to request.'),
    project: urlSegmentSchema.optional().describe("vertex: the project. Default: the service account's."),
    models: stringListSchema
      .default([])
      .describe("Patterns of the provider's own model names that clients may request."),
    catalogue: shortStringSchema
      .optional()
      .describe('The genai-prices provider id used for pricing. Default: derived from baseUrl or type.'),
    fallbackPrice: priceSchema
      .optional()
      .describe('The price of models that are not in the catalogue. Such charges are marked estimated.'),
    priceMultiplier: decimalSchema
      .refine((value) => Number(value) > 0, 'must be above 0; for a free model, give it a price of 0')
      .default(1)
      .describe('Scales every price of this provider: 0.85 for a 15% discount.'),
    region: urlSegmentSchema
      .optional()
      .describe('The region that constraints match; also the location for vertex and bedrock.'),
    traits: stringListSchema.default([]).describe('Properties that clients can require, such as zero-retention.'),
    timeout: durationSchema
      .refine((value) => parseDurationMs(value) > 0, 'must be longer than 0s')
      .default('10m')
      .describe('The idle timeout: the maximum time without data, before or during a response.'),
    drainTimeout: durationSchema
      .default('60s')
      .describe(
        'How long to keep reading a response for its usage report after the client disconnects. 0s cancels the generation.',
      ),
    proxyUrl: httpUrlSchema.optional().describe('The HTTP proxy for requests to the provider.'),
    caBundle: z
      .string()
      .max(1_000_000)
      .optional()
      .describe('PEM certificates to trust in addition to the public root CAs.'),
    extraParameters: extraParametersSchema,
    allowStoredState: z
      .boolean()
      .default(false)
      .describe(
        'Lets requests reference any file or conversation in the provider account, regardless of who created it.',
      ),
    namespaceSelector: labelSelectorSchema
      .optional()
      .describe('The namespaces that may use the Provider. Default: all.'),
  })
  .refine(({ type, baseUrl }) => type !== 'azure' || baseUrl !== undefined, {
    path: ['baseUrl'],
    error: 'is required for azure, such as https://NAME.openai.azure.com',
  })
  .refine(({ type, region }) => type !== 'bedrock' || region !== undefined, {
    path: ['region'],
    error: 'is required for bedrock, such as us-east-1',
  })
  .refine(({ type, serviceAccount }) => type === 'vertex' || !serviceAccount, {
    path: ['serviceAccount'],
    error: 'is only for vertex; use credentials',
  })
  .refine(({ type, awsCredentials }) => type === 'bedrock' || !awsCredentials, {
    path: ['awsCredentials'],
    error: 'is only for bedrock; use credentials',
  });

export const providerSchema = createResourceSchema('Provider', specSchema).describe(
  'An account at an LLM vendor, or a compatible server.',
);
export type Provider = z.output<typeof providerSchema>;
