/** Compiles a config file's bytes into one sidecar config per namespace, collecting all diagnostics. */

import { matchesSelector } from '../../core/selectors.ts';
import { type ConfigResource, hasFlag, isNamespaced } from '../../crds/kinds.ts';
import type { SecretSource } from '../../crds/resources/provider.ts';
import { compileConfig } from '../compile.ts';
import type { ResourceError } from '../resource-error.ts';
import type { SidecarConfig } from '../sidecar-config.ts';
import { type Diagnostic, type FieldPath, isError, type Severity } from './diagnostic.ts';
import { createDiagnostic, isSupportedKind, type Manifest, parseManifests, type Resource } from './manifests.ts';
import { findLine, getString, getValue, type Tree } from './yaml-tree.ts';

export interface LoadOptions {
  /** Default: every namespace in the file. */
  namespace?: string | undefined;
  /** With `check`, a missing credential is only a warning, because a check may run on a machine without it. */
  purpose: 'check' | 'serve';
  env: NodeJS.ProcessEnv;
}

export interface LoadResult {
  /** Empty if any diagnostic is an error. */
  configs: SidecarConfig[];
  diagnostics: Diagnostic[];
  /** An id for each resource and each of its `spec` fields, in file order. The watcher detects removals by them. */
  entries: string[];
}

/** Recorded for an invalid document whose kind cannot be determined. */
const UNKNOWN_KIND = '';
const NAME_PATH = ['metadata', 'name'];

export function loadConfig(bytes: Uint8Array, options: LoadOptions): LoadResult {
  const diagnostics: Diagnostic[] = [];
  const manifests = parseManifests(bytes, diagnostics);
  const file = new ConfigFile(manifests, options, diagnostics);
  if (file.isEmpty && !diagnostics.some(isError)) {
    const message = 'contains no resources; add a Provider, a Wallet and an ApiKey';
    diagnostics.push({ severity: 'error', line: 1, message });
  }
  const configs = file.listNamespaces().map((name) => file.compileNamespace(name));
  // Providers and Models are compiled once per namespace, which duplicates their diagnostics.
  const deduplicated = [...new Map(diagnostics.map((diagnostic) => [JSON.stringify(diagnostic), diagnostic])).values()];
  return {
    configs: deduplicated.some(isError) ? [] : configs,
    diagnostics: deduplicated.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)),
    entries: manifests.flatMap(({ tree }) => listEntries(tree)),
  };
}

/** Returns `kind/namespace/name`. A Secret's namespace is ignored, because file mode has no operator namespace. */
function getResourceId(tree: Tree, defaultNamespace: string): string {
  const kind = getString(tree, ['kind']) ?? '';
  const namespace = isNamespaced(kind) ? (getString(tree, ['metadata', 'namespace']) ?? defaultNamespace) : '';
  return `${kind}/${namespace}/${getString(tree, NAME_PATH)}`;
}

function listEntries(tree: Tree): string[] {
  const id = getResourceId(tree, '');
  const spec = getValue(tree, ['spec']);
  return [id, ...(spec instanceof Map ? spec.keys().map((field) => `${id} ${field}`) : [])];
}

class ConfigFile {
  readonly #options: LoadOptions;
  readonly #diagnostics: Diagnostic[];
  readonly #trees = new Map<Resource, Tree>();
  readonly #manifestsById = new Map<string, Manifest>();
  /** Keyed by namespace. Cluster-scoped resources and those without a namespace have the key `''`. */
  readonly #resources = new Map<string, ConfigResource[]>();
  /** Kinds of invalid documents. A reference to such a kind is not also reported as unresolved. */
  readonly #invalidKinds = new Set<string>();

  constructor(manifests: Manifest[], options: LoadOptions, diagnostics: Diagnostic[]) {
    this.#options = options;
    this.#diagnostics = diagnostics;
    for (const manifest of manifests) this.#addManifest(manifest);
  }

  get isEmpty(): boolean {
    return this.#resources.size === 0;
  }

  listNamespaces(): string[] {
    if (this.#options.namespace) return [this.#options.namespace];
    const explicitNamespaces = [...this.#resources.keys()].filter(Boolean);
    const needsDefault =
      explicitNamespaces.length === 0 || this.#resources.get('')?.some(({ kind }) => isNamespaced(kind));
    return needsDefault ? [...new Set(['default', ...explicitNamespaces])] : explicitNamespaces;
  }

  compileNamespace(name: string): SidecarConfig {
    const resources = [...(this.#resources.get('') ?? []), ...(this.#resources.get(name) ?? [])];
    const { uid, labels } = this.#manifestsById.get(`Namespace//${name}`)?.resource?.metadata ?? {};
    const { config, errors } = compileConfig(resources, { name, uid, labels }, (source) => this.#readSecret(source));
    for (const error of errors) this.#reportResourceError(error);
    if (this.#invalidKinds.size === 0 && !this.isEmpty) this.#reportWarnings(config, resources);
    return config;
  }

  #addManifest(manifest: Manifest): void {
    const { tree, resource } = manifest;
    if (!resource) {
      const kind = getString(tree, ['kind']) ?? '';
      this.#invalidKinds.add(isSupportedKind(kind) ? kind : UNKNOWN_KIND);
      return;
    }
    const id = getResourceId(tree, this.#options.namespace ?? 'default');
    const existing = this.#manifestsById.get(id);
    if (!existing) this.#manifestsById.set(id, manifest);
    this.#trees.set(resource, tree);
    if (existing) {
      const message = `is already defined on line ${findLine(existing.tree, NAME_PATH)}; rename or remove one`;
      this.#addDiagnostic(resource, NAME_PATH, 'error', message);
    } else if (hasFlag(resource.kind, 'config')) {
      const namespace = (isNamespaced(resource.kind) && resource.metadata.namespace) || '';
      this.#resources.getOrInsert(namespace, []).push(resource as ConfigResource);
    }
  }

  #readSecret({ secretRef, env = '' }: SecretSource): string | undefined {
    if (!secretRef) return getOwnProperty(this.#options.env, env);
    const secret = this.#manifestsById.get(`Secret//${secretRef.name}`)?.resource;
    if (secret?.kind !== 'Secret') return undefined;
    const encoded = getOwnProperty(secret.data, secretRef.key);
    return getOwnProperty(secret.stringData, secretRef.key) ?? (encoded && Buffer.from(encoded, 'base64').toString());
  }

  #reportResourceError({ resource, path, reason, message }: ResourceError): void {
    const secretName = getString(this.#trees.get(resource) as Tree, [...path, 'secretRef', 'name']);
    const referencedKind = reason === 'ProviderNotFound' ? 'Provider' : secretName && 'Secret';
    if (referencedKind && (this.#invalidKinds.has(referencedKind) || this.#invalidKinds.has(UNKNOWN_KIND))) return;

    const hasSecret = this.#manifestsById.has(`Secret//${secretName}`);
    const isExternalCredential = reason === 'SecretNotFound' && !hasSecret && this.#options.purpose === 'check';
    const missingSecretMessage = `Secret "${secretName}" is not in this file; to serve from the file, add it or use {env: NAME}`;
    const severity = isExternalCredential ? 'warning' : 'error';
    this.#addDiagnostic(resource, path, severity, secretName && !hasSecret ? missingSecretMessage : message);
  }

  #reportWarnings({ namespace, wallet, keys }: SidecarConfig, resources: ConfigResource[]): void {
    if (!wallet) {
      const message = `namespace "${namespace}" has no Wallet, so every request gets 402; add one`;
      this.#diagnostics.push({ severity: 'warning', message });
    }
    for (const resource of resources) {
      const selector = 'selector' in resource.spec ? resource.spec.selector : undefined;
      if (!selector || keys.some(({ labels }) => matchesSelector(selector, labels))) continue;
      const message = 'matches no ApiKey in this file, so it limits none of them; check the labels';
      this.#addDiagnostic(resource, ['spec', 'selector'], 'warning', message);
    }
    if (!this.#options.namespace) return;
    for (const [otherNamespace, group] of this.#resources) {
      if (otherNamespace === '' || otherNamespace === namespace) continue;
      const message = `the resources of namespace "${otherNamespace}" (${group.length}) do not apply to "${namespace}"; to use them, pass --namespace ${otherNamespace}`;
      this.#addDiagnostic(group[0] as ConfigResource, ['metadata', 'namespace'], 'warning', message);
    }
  }

  #addDiagnostic(resource: Resource, path: FieldPath, severity: Severity, message: string): void {
    this.#diagnostics.push(createDiagnostic(this.#trees.get(resource) as Tree, path, severity, message));
  }
}

function getOwnProperty(record: Record<string, string | undefined> | undefined, key: string): string | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}
