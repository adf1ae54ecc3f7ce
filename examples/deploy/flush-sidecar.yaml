# For a long-lived worker with a volume of its own:
#   kubectl patch statefulset airflow-worker --patch-file flush-sidecar.yaml
# Give the worker's container the same variables and mount, and run both as one user.
spec:
  template:
    spec:
      containers:
        - name: lineage-flush
          image: lineage-emitters  # Yours, from the Dockerfile.
          args: [flush, --follow]
          env:
            - {name: LINEAGE_EMITTERS_HOME, value: /data/home}
            - {name: LINEAGE_EMITTERS_LASTING_DISK, value: "true"}
            - {name: LINEAGE_EMITTERS_URL, value: "http://lineage:5000"}
            - name: LINEAGE_EMITTERS_TOKEN
              valueFrom: {secretKeyRef: {name: lineage, key: token}}
          securityContext: {runAsUser: 50000}  # That of Airflow's image.
          volumeMounts:
            - {name: data, mountPath: /data}
