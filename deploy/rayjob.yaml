# One run on a cluster that KubeRay creates, scales and removes. Not tried on a real Kubernetes.
# The secret `hybridmt-store` holds AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hybridmt-nightly
spec:
  entrypoint: >-
    hybridmt translate s3://BUCKET/incoming s3://BUCKET/translated
    --system s3://BUCKET/systems/vi-ja --column text
  backoffLimit: 2  # A retry resumes.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  # The most that the worker groups below can reach, so that a run asks for it from the start.
  runtimeEnvYAML: |
    env_vars:
      HYBRIDMT_MAX_CPUS: "256"
      HYBRIDMT_MAX_GPUS: "8"
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    authOptions: {mode: token}
    headGroupSpec:
      serviceType: ClusterIP  # The dashboard stays inside the cluster.
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: ray-head
              image: hybridmt:0.1.0-cpu
              envFrom: [{secretRef: {name: hybridmt-store}}]
              env: [{name: RAY_USAGE_STATS_ENABLED, value: "0"}]
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: smt
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: ray-worker
                image: hybridmt:0.1.0-cpu
                envFrom: [{secretRef: {name: hybridmt-store}}]
                resources:
                  limits: {cpu: "16", memory: 48Gi}
      - groupName: nmt
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {num-cpus: "0"}
        template:
          spec:
            containers:
              - name: ray-worker
                image: hybridmt:0.1.0-gpu
                envFrom: [{secretRef: {name: hybridmt-store}}]
                resources:
                  limits: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
