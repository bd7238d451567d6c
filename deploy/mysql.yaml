# The pipeline's own ML Metadata store. Create the Secret `mlmd-credentials` first.
apiVersion: v1
kind: Service
metadata:
  name: mlmd-mysql  # not "mysql", which KFP's own database takes in KFP's namespace
spec:
  selector: {app: mlmd-mysql}
  ports:
    - {name: tcp-mysql, port: 3306}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mlmd-mysql
spec:
  serviceName: mlmd-mysql
  selector:
    matchLabels: {app: mlmd-mysql}
  template:
    metadata:
      labels: {app: mlmd-mysql, sidecar.istio.io/inject: "false"}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      containers:
        - name: mysql
          image: mysql:8.4.3
          args:
            # ML Metadata's client knows no other way to log in.
            - --mysql-native-password=ON
            - --authentication-policy=mysql_native_password
            - --skip-log-bin
          env:
            - {name: MYSQL_DATABASE, value: churn}
            - {name: MYSQL_ROOT_HOST, value: localhost}
            - name: MYSQL_ROOT_PASSWORD  # a random one would be printed in the pod's log
              valueFrom:
                secretKeyRef: {name: mlmd-credentials, key: root-password}
            - name: MYSQL_USER
              valueFrom:
                secretKeyRef: {name: mlmd-credentials, key: username}
            - name: MYSQL_PASSWORD
              valueFrom:
                secretKeyRef: {name: mlmd-credentials, key: password}
          readinessProbe:
            tcpSocket: {port: 3306}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mysql}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
# Only this namespace's pods may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlmd-mysql
spec:
  podSelector:
    matchLabels: {app: mlmd-mysql}
  ingress:
    - from:
        - podSelector: {}
      ports:
        - port: 3306
