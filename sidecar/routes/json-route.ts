import { JsonBody } from '../json/json-body.ts';
import type { ParsedRequest, Route } from '../protocols/request.ts';
import { parseModelName } from '../protocols/validation.ts';

export type ParsedBody = Pick<ParsedRequest, 'estimate'> &
  Partial<Pick<ParsedRequest, 'stream' | 'storedState' | 'delegatedModels'>>;

interface JsonRouteDefinition extends Omit<Route, 'fields' | 'parseRequest'> {
  /** The names in `Route.fields`, separated by whitespace. */
  fields: string;
  /** Validates the fields other than `model`. Throws an `ApiError` if one is malformed. */
  parseBody(body: JsonBody): ParsedBody;
}

export function defineJsonRoute({ fields, parseBody, ...definition }: JsonRouteDefinition): Route {
  const route: Route = {
    ...definition,
    fields: new Set(fields.split(/\s+/)),
    parseRequest: (bytes, headers) => {
      const body = new JsonBody(bytes);
      const model = parseModelName(body.value);
      const { stream = false, estimate, storedState = [], delegatedModels } = parseBody(body);
      return { route, headers, body, model, stream, estimate, storedState, delegatedModels };
    },
  };
  return route;
}
