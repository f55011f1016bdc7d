import type { Route } from '../protocols/request.ts';
import { chatRoute } from './chat.ts';
import { embeddingsRoute } from './embeddings.ts';
import { imagesRoute } from './images.ts';
import { countTokensRoute, messagesRoute } from './messages/route.ts';
import { responsesRoute } from './responses.ts';
import { speechRoute } from './speech.ts';
import { transcriptionsRoute } from './transcriptions/route.ts';

/** Order matters: the error for a model used on the wrong route suggests the first route of its operation. */
export const ROUTES: Route[] = [
  chatRoute,
  messagesRoute,
  countTokensRoute,
  responsesRoute,
  embeddingsRoute,
  imagesRoute,
  speechRoute,
  transcriptionsRoute,
];
