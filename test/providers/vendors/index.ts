import { anthropic } from './anthropic.ts';
import { azure } from './azure.ts';
import { bedrock } from './bedrock.ts';
import { gemini, vertex } from './gemini.ts';
import { openai } from './openai.ts';
import type { Vendor } from './vendor.ts';

/** One simulated vendor per provider type. The conformance and tool loop suites run against each. */
export const VENDORS: Vendor[] = [openai, azure, anthropic, gemini, vertex, bedrock];
