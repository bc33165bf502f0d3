# What a user of the editor or the CLI needs in the agent's namespace.
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  # To say why the agent is not running.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [undrift]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
