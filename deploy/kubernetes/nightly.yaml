# Masks the latest backup each night, in one pod. A pod that is tried again goes on from its finished splits.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: cassmask-nightly
  labels: {app.kubernetes.io/name: cassmask}
spec:
  schedule: "30 4 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 4
      # The exit codes 2, 4 and 8 are refusals, which another attempt would meet again.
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
                - --to=$(TO)/{date}
                - --ruleset=/etc/cassmask/ruleset.yaml
                - --secret-file=/etc/cassmask-secret/secret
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
