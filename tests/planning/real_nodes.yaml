# `status.allocatable` of real GKE nodes, as their owners published it. A figure that a report lacks is left out.
# Reports give no disk size. `disk_gb: 100` marks a node whose storage is that of Google's 100 GB sample node.

# 2i2c's clusters. Where they give a range, this is its low end, which they round to 0.001 GiB.
- source: https://github.com/2i2c-org/infrastructure/blob/5857bd866c5e7b7d90b63d09cf596bf597103c72/deployer/commands/generate/resource_allocation/instance_capacities.yaml
  nodes:
    n1-standard-2: {cpu: 1930m, memory: 5.479Gi}
    n1-standard-8: {cpu: 7910m, memory: 25.885Gi}
    n1-standard-16: {cpu: 15890m, memory: 53.567Gi}
    n1-standard-32: {cpu: 31850m, memory: 109.027Gi}
    n1-standard-64: {cpu: 63770m, memory: 224.448Gi}
    n2-highmem-2: {cpu: 1930m, memory: 12.968Gi}
    n2-highmem-8: {cpu: 7910m, memory: 57.27Gi}
    n2-highmem-32: {cpu: 31850m, memory: 240.079Gi}

# consideRatio, on GKE 1.25.
- source: https://github.com/2i2c-org/infrastructure/issues/2121
  nodes:
    n2-highmem-4: {cpu: 3920m, memory: 29085928Ki, ephemeral-storage: 47060071478, disk_gb: 100}
    n2-highmem-16: {cpu: 15890m, memory: 122210676Ki, ephemeral-storage: 47060071478, disk_gb: 100}
    n2-highmem-64: {cpu: 63770m, memory: 510603916Ki, ephemeral-storage: 47060071478, disk_gb: 100}

# Camunda, on GKE 1.36.
- source: https://github.com/camunda/zeebe-chaos/blob/cf72bb3a4a1a40e6db4d60d556d411c28e61f63f/chaos-days/blog/2026-10-08-REST-Performance-validating-with-k6/index.md
  nodes:
    n2-standard-4: {cpu: 3920m, memory: 13591652Ki, ephemeral-storage: 47060071478, disk_gb: 100}

# Eight H100s, with storage on the machine's local SSDs.
- source: https://github.com/elideng-sg/hypercomputer-internode-deepdive/blob/f0d219928b3d9e006bbe4bdc5e2e950a2e77d44e/assets/lab-05/allocatable.txt
  nodes:
    a3-highgpu-8g: {cpu: 207410m, memory: 1885812064Ki, ephemeral-storage: 5642136341201}

- source: https://github.com/yangwhale/gpu-tpu-pedia/blob/58cdb651ee7b51c4b58c2a03ab771e55bc553dba/tpu/vllm-torchtpu/RUNBOOK-16chip.md
  nodes:
    tpu7x-standard-4t: {memory: 963568656Ki, ephemeral-storage: 47060071478, disk_gb: 100}
