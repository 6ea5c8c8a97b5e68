# The daemon. It reads config.yaml and the rulesets from the ConfigMap `cassmask-files`, and reloads them when they change.
# config.yaml needs `metrics: 0.0.0.0:9464` for the probes, and `secret_file: /etc/cassmask-secret/secret`.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cassmaskd
  labels: {app.kubernetes.io/name: cassmask}
spec:
  # Two daemons would both fire each schedule.
  replicas: 1
  serviceName: cassmaskd
  selector:
    matchLabels: {app.kubernetes.io/name: cassmask, app.kubernetes.io/component: daemon}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cassmask, app.kubernetes.io/component: daemon}
    spec:
      # A run gets 20 seconds to finish, and then some to roll back.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cassmaskd
          image: cassmask:0.1.0
          command: [cassmaskd]
          envFrom:
            - secretRef: {name: cassmask-store, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "4", memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: files, mountPath: /etc/cassmask, readOnly: true}
            - {name: secret, mountPath: /etc/cassmask-secret, readOnly: true}
            - {name: socket, mountPath: /run/cassmask}
            - {name: state, mountPath: /var/lib/cassmask}
      volumes:
        - {name: files, configMap: {name: cassmask-files}}
        - {name: secret, secret: {secretName: cassmask-secret, defaultMode: 288}} # 0440
        - {name: socket, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: cassmaskd
  labels: {app.kubernetes.io/name: cassmask}
spec:
  clusterIP: None
  # The metrics of a daemon that is not ready say why.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: cassmask, app.kubernetes.io/component: daemon}
  ports:
    - {name: metrics, port: 9464}
