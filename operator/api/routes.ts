/** The management API's route table. */

import { APPROVAL_ROUTES } from './approval-routes.ts';
import { BURN_DOWN_ROUTES } from './burn-down-routes.ts';
import { CALLER_ROUTES, type CallerDependencies } from './caller-routes.ts';
import { DOCTOR_ROUTE, type DoctorDependencies } from './doctor/route.ts';
import { ALL_REQUESTS_ROUTES, ORGANIZATION_REQUESTS_ROUTES } from './history/request-routes.ts';
import { ALL_USAGE_ROUTE, ORGANIZATION_USAGE_ROUTE } from './history/usage-routes.ts';
import { RESOURCE_ROUTES, type ResourceDependencies } from './resource-routes.ts';
import type { Route } from './route.ts';

export type RouteDependencies = CallerDependencies & ResourceDependencies & DoctorDependencies;

export const ROUTES: readonly Route<RouteDependencies>[] = [
  ...CALLER_ROUTES,
  ...RESOURCE_ROUTES,
  ...APPROVAL_ROUTES,
  ORGANIZATION_USAGE_ROUTE,
  ALL_USAGE_ROUTE,
  ...ORGANIZATION_REQUESTS_ROUTES,
  ...ALL_REQUESTS_ROUTES,
  ...BURN_DOWN_ROUTES,
  DOCTOR_ROUTE,
];
