/** Serves the route table. Checks run in this order: authentication, scope, RBAC, namespace, query, body. */

import { type NextFunction, type Request, type Response, Router } from 'express';
import { Counter } from 'prom-client';
import { ApiError } from '../../core/errors.ts';
import { generateRequestId } from '../../core/request-id.ts';
import { namespaceNameSchema } from '../../crds/resources/fields.ts';
import type { Dependencies } from '../dependencies.ts';
import { createAuthenticator } from './authentication.ts';
import { requirePermission, requireScope } from './authorization.ts';
import { createNotFoundError } from './errors.ts';
import { EMPTY_QUERY_SCHEMA, parseInput, readBody } from './input.ts';
import { buildOpenApiDocument } from './openapi.ts';
import { PATH_PARAMETER_PATTERN, type Route } from './route.ts';
import { ROUTES, type RouteDependencies } from './routes.ts';

type ServerDependencies = Omit<RouteDependencies, 'routes'> & Dependencies<'app' | 'metrics'>;

/** A resource name or request id. It is interpolated into an API server path, so it must never match `..`. */
const NAME_PATTERN = /^[a-zA-Z0-9][-\w.]{0,252}$/;

export function serveManagementApi(dependencies: ServerDependencies): void {
  const { app, kube, log, metrics, store } = dependencies;
  const routeDependencies = { ...dependencies, routes: ROUTES };
  const authenticate = createAuthenticator(dependencies);
  const requestCounter = new Counter({
    name: 'bursar_operator_api_requests_total',
    help: 'Requests to the management API.',
    labelNames: ['operation', 'status'],
    registers: [metrics],
  });

  const trackRequest = (request: Request, response: Response, next: NextFunction): void => {
    const requestId = generateRequestId();
    response.locals.requestId = requestId;
    response.set({ 'X-Request-Id': requestId, 'Request-Id': requestId, 'Cache-Control': 'no-store' });
    const { method, path } = request;
    response.once('finish', () => {
      const { operation = 'none', username } = response.locals;
      const status = response.statusCode;
      requestCounter.inc({ operation, status });
      const level = method === 'GET' && status < 400 ? 'debug' : 'info';
      log[level]({ requestId, operation, method, path, username, status }, 'management API request');
    });
    next();
  };

  const createHandler = (route: Route<RouteDependencies>) => async (request: Request, response: Response) => {
    response.locals.operation = route.id;
    const caller = await authenticate(request.headers.authorization);
    response.locals.username = caller.username;
    requireScope(caller, route.scope);

    const { org = '', id = '', name = id } = request.params as Record<string, string>;
    if (org && !namespaceNameSchema.safeParse(org).success) throw createNotFoundError();
    if (name && !NAME_PATTERN.test(name)) throw createNotFoundError();
    if (route.permission) await requirePermission(kube, { caller, org, name }, route.permission);
    if (org && !store.namespaces.get(org)) throw createNotFoundError();

    const query = parseInput(route.query ?? EMPTY_QUERY_SCHEMA, { ...request.query });
    const body = route.body && parseInput(route.body, await readBody(request, response));
    response.json(await route.handle({ caller, org, name, query, body }, routeDependencies));
  };

  const sendError = (thrown: unknown, _request: Request, response: Response, _next: NextFunction): void => {
    const { requestId } = response.locals;
    // The router throws URIError for a path with invalid percent-encoding.
    const error = thrown instanceof URIError ? createNotFoundError() : ApiError.from(thrown);
    if (error.code === 'internal') log.error({ err: thrown, requestId }, 'a management API request failed');
    response.writeHead(error.status, ['Content-Type', 'application/json', ...error.getHeaders()]);
    response.end(JSON.stringify({ error: error.toFields(requestId) }));
  };

  const router = Router();
  const document = buildOpenApiDocument(ROUTES);
  router.get('/v1/openapi.json', (_request, response) => void response.json(document));
  for (const route of ROUTES) {
    router[route.method](route.path.replace(PATH_PARAMETER_PATTERN, ':$1'), createHandler(route));
  }
  app.use('/v1', trackRequest);
  app.use(router);
  app.use('/v1', (_request: Request, _: Response, next: NextFunction) => next(createNotFoundError()), sendError);
}
