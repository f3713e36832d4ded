# An autoscaling cluster on AWS. It passes Ray's schema, and has not been tried on a real cloud.
#
#   python -m pip wheel --no-deps --wheel-dir dist .
#   ray up cluster.yaml
#   ray dashboard cluster.yaml      # an SSH tunnel, and the only way to the dashboard
#
# Lines marked CHANGE are yours to fill in. See docs/operations.md.

cluster_name: hybridmt
max_workers: 24
upscaling_speed: 2.0
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: ap-northeast-1  # CHANGE: the region of your bucket
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  container_name: hybridmt
  image: rayproject/ray:2.61.0-py311-cpu
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: head

available_node_types:
  # Never spot: it holds the driver. Its disk takes a copy of one input file and of a single-file
  # output. With no CPUs to offer, it runs no actors.
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}

  # SMT and text handling. Spot is safe: a lost node costs the shards that were on it.
  smt:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 16}
    node_config:
      InstanceType: m6a.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      # The profile that `ray up` makes for the head. CHANGE: use one limited to your bucket.
      IamInstanceProfile: &profile {Name: ray-autoscaler-v1}
      BlockDeviceMappings: *disk

  # NMT. Two of the four cores are not offered to Ray, and stay free to feed the GPU.
  nmt:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 2, GPU: 1}
    docker:
      worker_image: rayproject/ray:2.61.0-py311-gpu
    node_config:
      InstanceType: g6.xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: *profile
      BlockDeviceMappings: *disk

file_mounts:
  ~/hybridmt/dist: ./dist
  ~/hybridmt/constraints.txt: ./deploy/constraints.txt

# These replace Ray's defaults, which install a nightly build and open the dashboard to all.
setup_commands:
  - pip install --constraint ~/hybridmt/constraints.txt ~/hybridmt/dist/hybridmt-*.whl
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_REPORT_URL=disabled:// ray start --head --port=6379 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1
    --metrics-export-port=8080 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - >-
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
    --metrics-export-port=8080 --disable-usage-stats
