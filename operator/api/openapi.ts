import * as z from 'zod';
import { ERROR_CODES } from '../../core/errors.ts';
import { API_GROUP, API_VERSION } from '../../crds/resources/fields.ts';
import { PATH_PARAMETER_PATTERN, type Route } from './route.ts';

type Json = Record<string, unknown>;

const errorBodySchema = z.object({
  error: z.object({
    type: z.string(),
    message: z.string(),
    code: z.enum(ERROR_CODES),
    param: z.string().nullable().describe('The invalid field.'),
    request_id: z.string(),
    retriable: z.boolean(),
    approval_request_id: z.string().optional().describe('With approval_required: the ApprovalRequest for the change.'),
  }),
});

export function buildOpenApiDocument(routes: readonly Route[]): Json {
  const paths: Record<string, Json> = {};
  for (const route of routes) paths[route.path] = { ...paths[route.path], [route.method]: buildOperation(route) };
  const token = { type: 'http', scheme: 'bearer', description: 'A Kubernetes token, or an OIDC access token.' };
  return {
    openapi: '3.1.0',
    info: { title: 'Bursar management API', version: API_VERSION.split('/')[1] },
    paths,
    components: {
      securitySchemes: { token },
      responses: {
        Error: { description: 'The request was rejected or failed.', content: buildJsonContent(errorBodySchema) },
      },
    },
  };
}

function buildOperation({ id, path, summary, scope, permission, query, body, response }: Route): Json {
  const pathParameters = [...path.matchAll(PATH_PARAMETER_PATTERN)].map(([, name]) => {
    return { name, in: 'path', required: true, schema: { type: 'string' } };
  });
  const { properties = {}, required = [] } = query ? toJsonSchema(query) : {};
  const queryParameters = Object.entries(properties).map(([name, schema]) => {
    return { name, in: 'query', required: required.includes(name), schema };
  });
  return {
    operationId: id,
    summary,
    description: permission && `Needs the RBAC verb ${permission.verb} on ${permission.resource}.${API_GROUP}.`,
    security: [{ token: scope ? [scope] : [] }],
    parameters: [...pathParameters, ...queryParameters],
    requestBody: body && { required: !body.safeParse({}).success, content: buildJsonContent(body) },
    responses: {
      200: { description: 'Success.', content: buildJsonContent(response) },
      default: { $ref: '#/components/responses/Error' },
    },
  };
}

function buildJsonContent(schema: z.ZodType): Json {
  return { 'application/json': { schema: toJsonSchema(schema) } };
}

function toJsonSchema(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, { io: 'input' });
  return json;
}
