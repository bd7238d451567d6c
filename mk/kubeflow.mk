# The cluster suite: real MySQL, etcd and Kubernetes servers, and the newest kfp SDK as a judge.
CLUSTER_PACKAGES := mysql-server=8.4 kubernetes-server=1.34 etcd

.PHONY: test-cluster lock-kfp-judge

.tools/cluster/.installed: mk/kubeflow.mk
	@command -v micromamba >/dev/null || { \
	  echo "The cluster suite takes MySQL, etcd and Kubernetes from conda-forge, and needs"; \
	  echo "micromamba for that. Install it, put it on PATH and run make again."; exit 1; }
	rm -rf .tools/cluster
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/cluster" \
	  --override-channels --channel conda-forge $(CLUSTER_PACKAGES)
	@touch $@

# The newest SDK cannot share an environment with TFX 1.15.
.tools/kfp-judge/.installed: requirements/kfp-judge.txt | env
	$(UV) venv --quiet --allow-existing --python $(BIN)/python .tools/kfp-judge
	$(UV) pip sync --quiet --python .tools/kfp-judge requirements/kfp-judge.txt
	@touch $@

# With KFP_SWAGGER naming the API's Swagger file, requests are checked against it too.
test-cluster: env .tools/cluster/.installed .tools/kfp-judge/.installed
	$(BIN)/pytest -q -rs -n 2 --dist loadfile -m cluster

lock-kfp-judge: | $(UV)
	$(UV) pip compile --quiet --no-annotate --no-header --upgrade --python 3.10 \
	  requirements/kfp-judge.in -o requirements/kfp-judge.txt
