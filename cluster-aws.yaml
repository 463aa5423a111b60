# GPU workers on AWS: spot instances that start when trials wait, and end after five idle minutes.
# The head costs money until `ray down`. Deploy cluster-aws-access.yaml once, as it describes. Fill
# in the security group that it made and the image, and then, in this directory:
#
#   pip install -e '.[aws]'
#   ray up cluster-aws.yaml
#   python -m platform.tune
#   ray down cluster-aws.yaml
#
# This file has run against a stand-in for EC2, and never on AWS. See docs/cluster.md.
cluster_name: recsweep-aws  # as ClusterName in cluster-aws-access.yaml
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  # A stopped instance would keep its disk, and the data on it.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

auth_mode: token

head_node_type: head
available_node_types:
  head:
    # It only drives: trials, and so the demand for workers, go elsewhere.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      # Your region's "Deep Learning Base OSS Nvidia Driver GPU AMI (Ubuntu 24.04)".
      ImageId: &image IMAGE_ID
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
      # Without these two, Ray would open SSH to the world and give the head all of EC2 and S3.
      SecurityGroupIds: &group [SECURITY_GROUP_ID]
      IamInstanceProfile: {Name: recsweep-aws-head}
      MetadataOptions: &metadata {HttpTokens: required}
  gpu-worker:
    min_workers: 0
    max_workers: 8
    # The instance has 32 GiB; trials may reserve 20 of them.
    resources: {CPU: 8, GPU: 1, memory: 21474836480}
    node_config:
      InstanceType: g5.2xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      SecurityGroupIds: *group
      MetadataOptions: *metadata
      InstanceMarketOptions: {MarketType: spot}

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

# These replace Ray's defaults, which install a nightly build and open the dashboard to all.
setup_commands:
  - sudo apt-get -o DPkg::Lock::Timeout=600 update -q
  - sudo apt-get -o DPkg::Lock::Timeout=600 install -qy python3-venv
  - bash ~/.recsweep/checkout/platform/recsweep/cluster/install.sh boto3
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ~/.recsweep/bin/ray stop
  - >-
    ulimit -n "$(ulimit -Hn)"; ~/.recsweep/bin/ray start --head
    --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats

worker_start_ray_commands:
  - ~/.recsweep/bin/ray stop
  - >-
    ulimit -n "$(ulimit -Hn)"; ~/.recsweep/bin/ray start --address=$RAY_HEAD_IP:6379
    --disable-usage-stats
