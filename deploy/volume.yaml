# The data and the pipeline's root. Pods on different nodes mount it at once.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pipeline-data
spec:
  accessModes: [ReadWriteMany]
  storageClassName: standard-rwx  # GKE's Filestore class; elsewhere, any NFS-like class
  resources:
    requests: {storage: 1Ti}  # that class's smallest size
---
# A new share belongs to root, and the pipeline's pods run as user 1000.
apiVersion: batch/v1
kind: Job
metadata:
  name: pipeline-data-owner
spec:
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {sidecar.istio.io/inject: "false"}
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      containers:
        - name: chown
          image: busybox:1.37.0
          command: [chown, "1000:1000", /data]
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: pipeline-data}
