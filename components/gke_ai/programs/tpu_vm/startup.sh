#!/bin/bash
# Runs as root on every worker at every boot: unpacks the program and hands it to systemd.
set -u

# In memory, so that a full disk cannot keep the deadline from being armed.
home="${GKE_AI_ROOT:-}/run/gke-ai"
attributes="http://${GCE_METADATA_HOST:-metadata.google.internal}/computeMetadata/v1/instance/attributes/"

unpack() {
  mkdir -p "$home/tpu_vm" && chmod 700 "$home" && cd "$home" &&
    curl --silent --show-error --fail --max-time 30 --header 'Metadata-Flavor: Google' \
      --output attributes.json "$attributes?recursive=true" &&
    python3 - <<'PYTHON'
import json, pathlib
for key, text in json.loads(pathlib.Path("attributes.json").read_bytes()).items():
    if key.startswith("gke-ai-py-"):
        pathlib.Path("tpu_vm", key.removeprefix("gke-ai-py-") + ".py").write_bytes(text.encode())
PYTHON
}

start() {
  local module=$1
  shift
  systemctl is-active --quiet "gke-ai-$module" ||
    systemd-run --unit="gke-ai-$module" --collect --working-directory="$home" \
      --property=StartLimitIntervalSec=0 --property=RestartSec=5 "$@" python3 -m "tpu_vm.$module"
}

retry() {
  until "$@"; do sleep 5; done
}

retry unpack
retry start watchdog --property=Restart=always --property=OOMScoreAdjust=-1000
# KillMode: at shutdown the supervisor dies before the script, so a reboot is not taken for a failure.
# OOMPolicy: it outlives a script that runs out of memory, and reports it. libtpu locks memory.
retry start main --property=Restart=on-abnormal --property=KillMode=mixed --property=OOMPolicy=continue \
  --property=User=root --property=LimitMEMLOCK=infinity --property=LimitNOFILE=1048576 \
  --property=TasksMax=infinity
