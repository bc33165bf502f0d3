groups:
  - name: undrift
    rules:
      - alert: UndriftAbsent
        expr: absent(undrift_leader{namespace="AGENT_NAMESPACE"} == 1)
        for: 10m
        labels: { severity: critical, namespace: "AGENT_NAMESPACE" }
        annotations:
          summary: No Undrift agent in AGENT_NAMESPACE both answers and leads, so nothing is being kept current.
      - alert: UndriftWatcherStale
        expr: max by (namespace, watcher) (undrift_watcher_state{namespace="AGENT_NAMESPACE", state=~"stale|failing"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The watcher {{ $labels.watcher }} may be behind. Run `undrift status` for the cause.
      # These carry the namespace of the object, so that they can be routed to its team.
      - alert: UndriftLastingDrift
        expr: >-
          max by (namespace, kind, name, feature, reason) (label_replace(
          undrift_problem{agent_namespace="AGENT_NAMESPACE", state="drifted"},
          "namespace", "$1", "exported_namespace", "(.+)"))
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has been out of date for an hour ({{ $labels.reason }})."
      - alert: UndriftRolloutHalted
        expr: >-
          max by (namespace, kind, name, feature, reason) (label_replace(
          undrift_problem{agent_namespace="AGENT_NAMESPACE", feature="rollout", state=~"blocked|error"},
          "namespace", "$1", "exported_namespace", "(.+)"))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has a rollout that cannot go on ({{ $labels.reason }})."
      - alert: UndriftChangeHeld
        expr: >-
          max by (namespace, kind, name, feature, reason) (label_replace(
          undrift_problem{agent_namespace="AGENT_NAMESPACE", state="blocked", reason=~"CanaryFailed|CanaryOverdue|WorkloadsBehind"},
          "namespace", "$1", "exported_namespace", "(.+)"))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has a change that has stalled or is held ({{ $labels.reason }})."
      - alert: UndriftBlocked
        expr: >-
          max by (namespace, kind, name, feature, reason) (label_replace(
          undrift_problem{agent_namespace="AGENT_NAMESPACE", feature!="rollout", state=~"blocked|error", reason!~"CanaryFailed|CanaryOverdue|WorkloadsBehind"},
          "namespace", "$1", "exported_namespace", "(.+)"))
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs a person ({{ $labels.reason }})."
      - alert: UndriftTooManyProblems
        expr: undrift_problems_omitted{namespace="AGENT_NAMESPACE"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} problems have no alert of their own. Run `undrift status` for all."
