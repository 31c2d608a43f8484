#!/usr/bin/env bash
# upstream.sh FOLDER checks out the source that Google's JetStream images run. It is only ever read from there.
set -euo pipefail
export GIT_TERMINAL_PROMPT=0

check_out() {
  local url=$1 commit=$2 folder=$3
  shift 3
  if [ "$(git --git-dir="$folder/.git" rev-parse HEAD 2>/dev/null)" != "$commit" ]; then
    git init --quiet "$folder"
    git -C "$folder" config remote.origin.url "$url"
    git -C "$folder" sparse-checkout set --no-cone "$@"
    git -C "$folder" fetch --quiet --depth=1 --filter=blob:none origin "$commit"
    git -C "$folder" checkout --quiet "$commit"
  fi
}

# The tag jetstream-v0.2.2.
check_out https://github.com/AI-Hypercomputer/maxtext 2a6154f254bf5dbe67e659360775a83a797ed7f9 "$1/maxtext" \
  '/MaxText/**/*.py' '/MaxText/**/*.yml' /assets/tokenizer.llama2
# The server's entry point and the HTTP sidecar, as of v0.2.2.
check_out https://github.com/GoogleCloudPlatform/ai-on-gke 66ed1124bc662fa1d6dbc1a5a49b23fa9183e183 "$1/ai-on-gke" \
  /tutorials-and-examples/inference-servers/jetstream/
