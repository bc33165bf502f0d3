namespace: staging
namePrefix: staging-
resources:
  - ../base
configMapGenerator:
  - name: api-settings
    envs:
      - settings.properties
