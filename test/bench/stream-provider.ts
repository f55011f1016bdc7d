/** A mock provider that streams one SSE frame per interval. Arguments: PORT INTERVAL_MS FRAME_COUNT [TLS_PEM_FILE]. */

import { readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { buildStreamFrames } from './payloads.ts';

const [port, intervalMs, frameCount] = process.argv.slice(2).map(Number);
const frames = buildStreamFrames(frameCount);
const pem = process.argv[5] && readFileSync(process.argv[5]);

const server = pem ? https.createServer({ cert: pem, key: pem }) : http.createServer();
server.on('request', (request, response) => {
  let sentCount = 0;
  request.resume();
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const timer = setInterval(() => {
    if (sentCount < frames.length - 1) response.write(frames[sentCount++]);
    else response.end(frames[sentCount]);
  }, intervalMs);
  response.on('close', () => clearInterval(timer));
});
server.keepAliveTimeout = 120_000;
server.listen({ port, host: '127.0.0.1', backlog: 8192 });
