# Publishes a tag such as v0.2.0. It passes actionlint, but has never been run.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The tests build the last release from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Check that the tag names the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - run: npm run test:shipped
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release/
          if-no-files-found: error

  # Only this job may write. It runs the project's build in Docker alone, where the token is out of reach.
  publish:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: release/
      - name: Name the registry and the version
        run: |
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      # The image's last stage only copies files, so the other architecture needs no emulator.
      - name: Push the image
        run: >-
          docker buildx build --push --platform=linux/amd64,linux/arm64 --file=agent/deploy/Dockerfile
          --label="org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          --tag="$REGISTRY/undrift:$VERSION" .
      # Helm uses Docker's login.
      - name: Push the chart
        run: helm push "release/undrift-chart-$VERSION.tgz" "oci://$REGISTRY/charts"
      - name: Attach the extension and the other packages to a release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd release && sha256sum -- * > ../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/* SHA256SUMS
