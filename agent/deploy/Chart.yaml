apiVersion: v2
name: undrift
description: Keeps mirrored Secrets, running config, operator pods and triggers current, and says why when they are not.
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [reflector, reloader, argo-events, drift]
