replicas: 1
image:
  repository: example.com/greeter
  tag: "2.0"
resources:
  limits:
    cpu: 200m
