/** The response of `GET /v1/doctor`, which `bursar doctor` prints. */

import * as z from 'zod';

export const CHECKS = ['crds', 'operator', 'webhooks', 'redis', 'resources', 'wallets', 'prices', 'pods'] as const;

const findingSchema = z.object({
  check: z.enum(CHECKS),
  severity: z.enum(['error', 'warning']).describe('error means that requests are failing or bypassing limits.'),
  organization: z.string().optional(),
  message: z.string(),
  fix: z.string(),
});

export const diagnosisSchema = z.object({
  checked: z.array(z.enum(CHECKS)).describe('The checks that completed.'),
  findings: z.array(findingSchema).describe('Errors first.'),
  all_organizations: z.boolean().describe('False if only some organizations were checked.'),
});

export type Finding = z.output<typeof findingSchema>;
export type Diagnosis = z.output<typeof diagnosisSchema>;

/** A finding as a check returns it, before the check's name is added. */
export type CheckFinding = Omit<Finding, 'check'>;

export const REINSTALL_FIX = 'install the chart again, with helm upgrade --install';
