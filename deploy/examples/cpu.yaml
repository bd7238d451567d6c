# Nightly retraining on ordinary nodes, with the volume, database and account of deploy/.
name: churn
data: /data/churn
label: Churn
root: /data/pipelines/churn
kubeflow:
  image: example.com/churn:1
  volume: {claim: pipeline-data, mount_path: /data}
  metadata: {mysql: {host: mlmd-mysql, database: churn, secret: mlmd-credentials}}
  service_account: adanet-tfx
  defaults: {cpu: 500m, memory: 4Gi}
  trainer: {cpu: 4, memory: 8Gi}
  schedule: "0 2 * * *"
