# Every step on spot nodes, with data and state in Cloud Storage and no volume.
name: churn
data: gs://example-bucket/churn
label: Churn
root: gs://example-bucket/pipelines/churn
kubeflow:
  image: example.com/churn:1
  image_pull_secrets: [registry-credentials]
  metadata: {mysql: {host: mlmd-mysql, database: churn, secret: mlmd-credentials}}
  service_account: adanet-tfx  # bound to a Google account that may write to the bucket
  defaults:
    retries: 3
    node_selector: {cloud.google.com/gke-spot: "true"}
    tolerations: [{key: cloud.google.com/gke-spot, value: "true", effect: NoSchedule}]
    annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
  steps:
    TableExampleGen: {memory: 8Gi}
  schedule: {cron: "30 3 * * mon-fri"}
