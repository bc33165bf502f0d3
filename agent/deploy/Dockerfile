# From the repository's root: docker build -f agent/deploy/Dockerfile -t undrift:0.2.0 .
FROM --platform=$BUILDPLATFORM docker.io/library/node:24-alpine AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run prepare && rm -r dist/cli.js dist/extension.js dist/webview dist/*.map

FROM docker.io/library/node:24-alpine
COPY --from=build /src/dist/ /src/LICENSE /app/
USER 65532:65532
ENTRYPOINT ["node", "/app/agent.js"]
