# The Trainer on a GKE pool of L4 GPUs, in an image of its own.
name: churn
data: /data/churn
label: Churn
root: /data/pipelines/churn
kubeflow:
  image: example.com/churn:1
  volume: {claim: pipeline-data, mount_path: /data}
  metadata: {mysql: {host: mlmd-mysql, database: churn, secret: mlmd-credentials}}
  trainer:
    image: example.com/churn:1-gpu
    gpu: {type: nvidia-l4, count: 1}
  schedule: "0 2 * * *"
