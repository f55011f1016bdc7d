import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { CHAT_REQUEST, expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { API_KEY } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();

describe('an unroutable or malformed HTTP request', () => {
  async function sendRawRequest(port, request) {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    socket.write(request);
    const [head, body] = (await text(socket)).split('\r\n\r\n');
    const [statusLine, ...lines] = head.split('\r\n');
    return new Response(body, {
      status: Number(statusLine.split(' ')[1]),
      headers: lines.map((line) => line.split(': ')),
    });
  }
  const CLOSE_HEADER = 'Connection: close\r\n\r\n';
  const POST_HEAD = `POST /v1/chat/completions HTTP/1.1\r\nAuthorization: Bearer ${API_KEY}\r\n`;

  test.each([
    ['an unknown path', `GET /nowhere HTTP/1.1\r\n${CLOSE_HEADER}`, 404, 'not_found'],
    ['a wrong method', `DELETE /v1/chat/completions HTTP/1.1\r\n${CLOSE_HEADER}`, 404, 'not_found'],
    ['malformed HTTP', 'hello there\r\n\r\n', 400, 'invalid_request'],
    ['a malformed chunk', `${POST_HEAD}Transfer-Encoding: chunked\r\n\r\nzz\r\n`, 400, 'invalid_request'],
    ['oversized headers', `GET /v1/models HTTP/1.1\r\nX: ${'x'.repeat(40_000)}\r\n\r\n`, 413, 'request_too_large'],
    [
      'a WebSocket upgrade',
      `GET /v1/responses HTTP/1.1\r\nUpgrade: websocket\r\nConnection: upgrade\r\n${CLOSE_HEADER}`,
      426,
      'invalid_request',
    ],
    [
      'an unknown expectation',
      `POST /v1/chat/completions HTTP/1.1\r\nExpect: magic\r\n${CLOSE_HEADER}`,
      401,
      'invalid_api_key',
    ],
    ['CONNECT', 'CONNECT 127.0.0.1:1 HTTP/1.1\r\n\r\n', 404, 'not_found'],
    ['headers that never end', 'GET /v1/models HTTP/1.1\r\nX: ', 413, 'request_too_large'],
    ['a body that never ends', `${POST_HEAD}Content-Length: 10\r\n\r\n{`, 413, 'request_too_large'],
  ])('%s gets the standard error response', async (name, request, status, code) => {
    const isIncomplete = name.includes('never');
    const sidecar = await harness.startSidecar([], {
      resourceLimits: isIncomplete ? { headersTimeoutMs: 100, requestTimeoutMs: 200 } : {},
    });
    await expectError(sendRawRequest(sidecar.port, request), status, code);
    await waitUntil(async () => expect(await sidecar.sumMetric('bursar_buffered_bytes')).toBe(0));
  });

  test("is served over HTTP/1.1 if it requests an h2c upgrade, as Java's client does", async () => {
    const sidecar = await harness.startSidecar();
    const body = JSON.stringify(CHAT_REQUEST);
    const upgradeHeaders = 'Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n';
    expect(
      (
        await sendRawRequest(
          sidecar.port,
          `${POST_HEAD}${upgradeHeaders}Content-Length: ${body.length}\r\n${CLOSE_HEADER}${body}`,
        )
      ).status,
    ).toBe(200);
  });
});
