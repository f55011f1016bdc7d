/** Raw HTTP over a socket, for requests that no HTTP client library would send. */

import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { CHAT_REQUEST } from './client.ts';
import { API_KEY } from './resources.ts';

export function formatRawChatRequest(fields = {}, headerLines = '', httpVersion = '1.1') {
  const body = JSON.stringify({ ...CHAT_REQUEST, ...fields });
  const head = `POST /v1/chat/completions HTTP/${httpVersion}\r\nAuthorization: Bearer ${API_KEY}\r\n${headerLines}`;
  return `${head}Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
}

export function openSocket(sidecar: { port: number }) {
  const socket = connect({ port: sidecar.port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  return socket;
}
