# The Trainer on a single-host TPU slice, in an image of its own.
name: churn
data: /data/churn
label: Churn
root: /data/pipelines/churn
kubeflow:
  image: example.com/churn:1
  volume: {claim: pipeline-data, mount_path: /data}
  metadata: {mysql: {host: mlmd-mysql, database: churn, secret: mlmd-credentials}}
  trainer:
    image: example.com/churn:1-tpu
    tpu: {type: tpu-v6e-slice, topology: 2x2}
  schedule: "0 2 * * *"
