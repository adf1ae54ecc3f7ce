# First:
#   kubectl create secret generic lineage --from-literal=token="$(openssl rand -hex 32)"
#   kubectl create configmap lineage --from-file=lineage.toml
apiVersion: v1
kind: Service
metadata:
  name: lineage
spec:
  selector: {app: lineage}
  ports: [{port: 5000}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lineage
spec:
  serviceName: lineage
  replicas: 1  # Never more.
  selector:
    matchLabels: {app: lineage}
  template:
    metadata:
      labels: {app: lineage}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: collector
          image: lineage-emitters  # Yours, from the Dockerfile.
          args: [serve, --host, 0.0.0.0, --port, "5000"]  # For a relay, add: --forward, URL
          env:
            - {name: LINEAGE_EMITTERS_HOME, value: /data/home}
            - {name: LINEAGE_EMITTERS_LASTING_DISK, value: "true"}
            - {name: LINEAGE_EMITTERS_CONFIG, value: /config/lineage.toml}
            - name: LINEAGE_EMITTERS_TOKEN
              valueFrom: {secretKeyRef: {name: lineage, key: token}}
          ports: [{containerPort: 5000}]
          # No liveness probe: an upgrade may first work through the whole store, and a restart cures no full disk.
          readinessProbe:
            httpGet: {path: /health, port: 5000}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /config}
      volumes:
        - {name: config, configMap: {name: lineage}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]  # A block volume, not NFS.
        resources: {requests: {storage: 50Gi}}
