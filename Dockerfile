FROM node:26-slim AS build
WORKDIR /source
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.ts && node scripts/image-root.ts /image

# Node, the libraries that it links and the bundle: no shell and no package manager.
FROM scratch
COPY --from=build /image/ /
USER 65532:65532
# SIGUSR1 would open Node's inspector on the pod's loopback, and with it the credentials in memory.
ENTRYPOINT ["/usr/local/bin/node", "--disable-sigusr1", "/app/dist/bursar.js"]
