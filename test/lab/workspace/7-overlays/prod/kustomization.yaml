namespace: prod
namePrefix: prod-
resources:
  - ../base
patches:
  - path: memory.yaml
images:
  - name: example.com/api
    newTag: "1.4"
configMapGenerator:
  - name: api-settings
    literals:
      - LOG_LEVEL=warn
