# Your own machines as one cluster. Fill in the addresses and the SSH login, then, in this directory:
#
#   ray up cluster.yaml
#   python -m platform.tune
#   ray down cluster.yaml
#
# Each machine needs Linux, rsync, and either uv or any python3 with venv. uv provides Python 3.14.
# `ray up` stops any Ray that the SSH user has running on them. See docs/cluster.md.
cluster_name: recsweep

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS]

auth:
  ssh_user: SSH_USER
  # Ray copies this key to the head, which starts the workers with it: use one made for the job.
  ssh_private_key: ~/.ssh/recsweep

auth_mode: token

# Named one by one, so that no data or results in this directory are copied.
file_mounts:
  ~/.recsweep/checkout/algos: algos
  ~/.recsweep/checkout/envs: envs
  ~/.recsweep/checkout/platform: platform
  ~/.recsweep/checkout/tune_configs: tune_configs
  ~/.recsweep/checkout/pyproject.toml: pyproject.toml
  ~/.recsweep/checkout/constraints.txt: constraints.txt
  ~/.recsweep/checkout/README.md: README.md
rsync_exclude: [__pycache__]

# Packages that your own code needs go at the end of this line.
setup_commands:
  - bash ~/.recsweep/checkout/platform/recsweep/cluster/install.sh

# Ray's newer autoscaler never starts a worker of this provider.
head_start_ray_commands:
  - ~/.recsweep/bin/ray stop
  - >-
    ulimit -n "$(ulimit -Hn)"; RAY_enable_autoscaler_v2=0 ~/.recsweep/bin/ray start --head
    --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats

worker_start_ray_commands:
  - ~/.recsweep/bin/ray stop
  - >-
    ulimit -n "$(ulimit -Hn)"; ~/.recsweep/bin/ray start --address=$RAY_HEAD_IP:6379
    --disable-usage-stats
