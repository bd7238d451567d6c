# An account for `kubeflow.service_account`, with far fewer rights than KFP's default one.
# The steps call no Kubernetes API themselves; Argo and KFP's driver and launcher need these.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: adanet-tfx
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: adanet-tfx
rules:
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kfp-launcher]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [mlpipeline-minio-artifact]  # where metrics and reports are uploaded
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: adanet-tfx
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: adanet-tfx}
subjects:
  - {kind: ServiceAccount, name: adanet-tfx}
