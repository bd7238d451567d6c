# Lets the account in ../rbac.yaml start a Trainer's workers, or a multi-host TPU slice. Whoever
# can create a Job can mount the namespace's Secrets in it, so apply this only where it is needed.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: adanet-tfx-workers
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: adanet-tfx-workers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: adanet-tfx-workers}
subjects:
  - {kind: ServiceAccount, name: adanet-tfx}
