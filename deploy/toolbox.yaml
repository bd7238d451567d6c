# An idle pod on the shared volume, for copying data in and for history, rollback and accept.
apiVersion: v1
kind: Pod
metadata:
  name: adanet-tfx-toolbox
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  containers:
    - name: toolbox
      image: example.com/churn:1  # the same as kubeflow.image
      command: [sleep, infinity]
      securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false}
      volumeMounts:
        - {name: data, mountPath: /data}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: pipeline-data}
