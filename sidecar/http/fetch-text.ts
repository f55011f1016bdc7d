import type { Dispatcher } from 'undici';
import { ByteBuffer } from './byte-buffer.ts';
import { type ConnectionPool, describeTransportError, type OutgoingRequest } from './connection-pool.ts';

const MAX_RESPONSE_BYTES = 2 ** 20;

/** Posts an internal request, such as a token exchange. The messages of its errors are safe to show to clients. */
export function fetchText(
  connectionPool: ConnectionPool,
  request: OutgoingRequest,
  timeoutMs: number,
): Promise<[status: number, body: string]> {
  const { promise, resolve, reject } = Promise.withResolvers<[number, string]>();
  const body = new ByteBuffer(0);
  let status = 0;
  let controller: Dispatcher.DispatchController | undefined;
  let abortError: Error | undefined;
  const abortRequest = (reason: string): void => {
    abortError = new Error(reason);
    reject(abortError);
    controller?.abort(abortError);
  };
  const timer = setTimeout(abortRequest, timeoutMs, `timed out after ${timeoutMs / 1000}s`);
  connectionPool.post(request, {
    onRequestStart: (requestController) => {
      controller = requestController;
      if (abortError) controller.abort(abortError);
    },
    onResponseStart: (_, statusCode) => {
      status = statusCode;
    },
    onResponseData: (_, chunk) =>
      body.length > MAX_RESPONSE_BYTES ? abortRequest('the response is over 1 MiB') : body.append(chunk),
    onResponseEnd: () => resolve([status, body.toBuffer().toString()]),
    onResponseError: (_, error) => reject(new Error(describeTransportError(error))),
  });
  return promise.finally(() => clearTimeout(timer));
}
