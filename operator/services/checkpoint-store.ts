/** Stores each organization's latest checkpoint in a ConfigMap, which outlives the organization and the operator. */

import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { KubeClient } from '../../kube/client.ts';
import type { Informer } from '../../kube/informer.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { type Checkpoint, type CheckpointVersion, NO_CHECKPOINT } from '../../ledger/admin/checkpoint.ts';
import type { Settings } from '../settings.ts';
import type { Store } from './store.ts';

const CHECKPOINT_LABEL = 'bursar.dev/checkpoint';
const CONTENT_KEY = 'checkpoint.json.gz';

interface ConfigMap extends KubeObject {
  data: { number: string; digest: string; takenAt: string };
  binaryData?: { [CONTENT_KEY]: string };
}

export interface CheckpointRevision extends CheckpointVersion {
  resourceVersion?: string | undefined;
}

export class CheckpointStore {
  readonly #kube: KubeClient;
  readonly #namespace: string;
  readonly #namePrefix: string;
  readonly #collectionPath: string;
  readonly #informer: Informer<ConfigMap>;

  constructor(kube: KubeClient, store: Store, settings: Settings) {
    this.#kube = kube;
    this.#namespace = settings.namespace;
    this.#namePrefix = `${settings.name}-checkpoint-`;
    this.#collectionPath = `/api/v1/namespaces/${settings.namespace}/configmaps`;
    this.#informer = store.watch(this.#collectionPath, {
      labelSelector: CHECKPOINT_LABEL,
      transform: ({ metadata, data }) => ({ metadata, data }),
    });
  }

  getLatestRevision(organization: string): CheckpointRevision {
    const configMap = this.#informer.get(this.#namePrefix + organization, this.#namespace);
    return configMap ? toCheckpointRevision(configMap) : NO_CHECKPOINT;
  }

  /** Reads from the API server, since the informer's cache may be stale. */
  async read(organization: string): Promise<Checkpoint & { takenAt: string }> {
    const configMap = await this.#kube.get<ConfigMap>(`${this.#collectionPath}/${this.#namePrefix}${organization}`);
    const content = await promisify(gunzip)(Buffer.from(configMap.binaryData?.[CONTENT_KEY] ?? '', 'base64'));
    return { ...toCheckpointRevision(configMap), content, takenAt: configMap.data.takenAt };
  }

  /** Fails unless `previous` is still the latest, so that a former leader cannot overwrite a newer checkpoint. */
  async write(organization: string, checkpoint: Checkpoint, previous: CheckpointRevision): Promise<void> {
    const { number, digest, content } = checkpoint;
    const name = this.#namePrefix + organization;
    const { resourceVersion } = previous;
    const configMap = {
      metadata: { name, resourceVersion, labels: { [CHECKPOINT_LABEL]: organization } },
      data: { number: String(number), digest, takenAt: new Date().toISOString() },
      binaryData: { [CONTENT_KEY]: (await promisify(gzip)(content)).toString('base64') },
    };
    await (resourceVersion
      ? this.#kube.replace(`${this.#collectionPath}/${name}`, configMap)
      : this.#kube.create(this.#collectionPath, configMap));
  }
}

function toCheckpointRevision({ metadata, data }: ConfigMap): CheckpointRevision {
  return { number: Number(data.number), digest: data.digest, resourceVersion: metadata.resourceVersion };
}
