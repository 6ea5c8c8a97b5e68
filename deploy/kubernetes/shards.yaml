# Masks a backup in 8 shards. Start each Job when the one before it is complete, as docs/shards.md shows.
# For another number, change `--shards` and both `completions`.
# The exit codes 2, 4 and 8 are refusals, which another attempt would meet again.
apiVersion: batch/v1
kind: Job
metadata:
  name: cassmask-prepare
  labels: {app.kubernetes.io/name: cassmask, cassmask/step: prepare}
spec:
  backoffLimit: 4
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 4, 8]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cassmask
          image: cassmask:0.1.0
          command:
            - cassmask
            - backup
            - $(KEYSPACE)
            - --from=$(FROM)
            - --to=$(TO)
            - --ruleset=/etc/cassmask/ruleset.yaml
            - --secret-file=/etc/cassmask-secret/secret
            - --step=prepare
            - --shards=8
          envFrom:
            - configMapRef: {name: cassmask-backup}
            - secretRef: {name: cassmask-store, optional: true}
          resources:
            requests: {cpu: "2", memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: files, mountPath: /etc/cassmask, readOnly: true}
            - {name: secret, mountPath: /etc/cassmask-secret, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: files, configMap: {name: cassmask-files}}
        - {name: secret, secret: {secretName: cassmask-secret, defaultMode: 288}} # 0440
        - {name: scratch, emptyDir: {}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cassmask-gather
  labels: {app.kubernetes.io/name: cassmask, cassmask/step: gather}
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 4
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 4, 8]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cassmask
          image: cassmask:0.1.0
          command:
            - cassmask
            - backup
            - $(KEYSPACE)
            - --from=$(FROM)
            - --to=$(TO)
            - --ruleset=/etc/cassmask/ruleset.yaml
            - --secret-file=/etc/cassmask-secret/secret
            - --step=gather
            - --shard=$(JOB_COMPLETION_INDEX)
          envFrom:
            - configMapRef: {name: cassmask-backup}
            - secretRef: {name: cassmask-store, optional: true}
          resources:
            requests: {cpu: "2", memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: files, mountPath: /etc/cassmask, readOnly: true}
            - {name: secret, mountPath: /etc/cassmask-secret, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: files, configMap: {name: cassmask-files}}
        - {name: secret, secret: {secretName: cassmask-secret, defaultMode: 288}} # 0440
        - {name: scratch, emptyDir: {}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cassmask-mask
  labels: {app.kubernetes.io/name: cassmask, cassmask/step: mask}
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 4
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 4, 8]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cassmask
          image: cassmask:0.1.0
          command:
            - cassmask
            - backup
            - $(KEYSPACE)
            - --from=$(FROM)
            - --to=$(TO)
            - --ruleset=/etc/cassmask/ruleset.yaml
            - --secret-file=/etc/cassmask-secret/secret
            - --step=mask
            - --shard=$(JOB_COMPLETION_INDEX)
          envFrom:
            - configMapRef: {name: cassmask-backup}
            - secretRef: {name: cassmask-store, optional: true}
          resources:
            requests: {cpu: "2", memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: files, mountPath: /etc/cassmask, readOnly: true}
            - {name: secret, mountPath: /etc/cassmask-secret, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: files, configMap: {name: cassmask-files}}
        - {name: secret, secret: {secretName: cassmask-secret, defaultMode: 288}} # 0440
        - {name: scratch, emptyDir: {}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cassmask-finish
  labels: {app.kubernetes.io/name: cassmask, cassmask/step: finish}
spec:
  backoffLimit: 4
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 4, 8]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cassmask
          image: cassmask:0.1.0
          command:
            - cassmask
            - backup
            - $(KEYSPACE)
            - --from=$(FROM)
            - --to=$(TO)
            - --ruleset=/etc/cassmask/ruleset.yaml
            - --secret-file=/etc/cassmask-secret/secret
            - --step=finish
          envFrom:
            - configMapRef: {name: cassmask-backup}
            - secretRef: {name: cassmask-store, optional: true}
          resources:
            requests: {cpu: "2", memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: files, mountPath: /etc/cassmask, readOnly: true}
            - {name: secret, mountPath: /etc/cassmask-secret, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: files, configMap: {name: cassmask-files}}
        - {name: secret, secret: {secretName: cassmask-secret, defaultMode: 288}} # 0440
        - {name: scratch, emptyDir: {}}
