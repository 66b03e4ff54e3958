#!/usr/bin/env bash
# Runs a command while Ollama and llama.cpp serve SmolLM2 on loopback, then stops both.
#
#   scripts/with_local_models.sh pytest -m live tests/live
#   scripts/with_local_models.sh sh -c 'ruledx run --limit 10 --model smollm2 --base-url $OLLAMA_URL'
#
# The command gets OLLAMA_URL and LLAMA_CPP_URL. Ollama serves `smollm2` (8,192 tokens of context)
# and `smollm2-short` (768, to show a cut prompt); llama.cpp has 4,096 and takes any model name.
# Ports are free ones; to resume a run, fix them with OLLAMA_PORT and LLAMA_CPP_PORT.
#
# Needs micromamba, and `hf` from huggingface_hub. The servers and the model, about 3 GB, are kept
# in RULEDX_MODEL_CACHE (default .cache/live). SMOLLM2_SIZE is 135M, 360M (default) or 1.7B.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$root/.venv/bin:$PATH
size=${SMOLLM2_SIZE:-360M}
threads=${SMOLLM2_THREADS:-$(getconf _NPROCESSORS_ONLN)}
mkdir -p "${RULEDX_MODEL_CACHE:=$root/.cache/live}"
cache=$(cd "$RULEDX_MODEL_CACHE" && pwd)
weights=$cache/SmolLM2-$size-Instruct
store=$cache/ollama-$size
logs=$(mktemp -d)
servers=()

stop() {
  for pid in ${servers[@]+"${servers[@]}"}; do kill "$pid" 2>/dev/null || true; done
  wait
  rm -rf "$logs"
}
trap stop EXIT

fail() {
  echo "$1" >&2
  exit 1
}

install() { # folder, program, package
  [ -x "$cache/$1/bin/$2" ] && return
  command -v micromamba >/dev/null || fail "Installing $2 needs micromamba on PATH."
  micromamba create --yes --quiet --prefix "$cache/$1" --override-channels -c conda-forge "$3"
}

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

wait_for() { # name, address, process
  python3 - "$2" "$3" <<'PYTHON' || { cat "$logs/$1" >&2; fail "$1 did not start."; }
import os, sys, time, urllib.request

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for _ in range(600):
    os.kill(int(sys.argv[2]), 0)
    try:
        direct.open(sys.argv[1], timeout=5)
        sys.exit(0)
    except OSError:
        time.sleep(0.2)
sys.exit(1)
PYTHON
}

create() { # name, source, context, further options
  printf 'FROM %s\nPARAMETER num_ctx %s\nPARAMETER num_thread %s\n' "$2" "$3" "$threads" >"$logs/Modelfile"
  "${ollama[@]}" create "$1" -f "$logs/Modelfile" "${@:4}" >"$logs/create" 2>&1 ||
    { cat "$logs/create" >&2; fail "Ollama could not create $1."; }
}

[ $# -gt 0 ] || fail "Give the command to run, such as: $0 pytest -m live tests/live"

if [ ! -e "$weights/.complete" ]; then
  command -v hf >/dev/null || fail "Downloading the model needs hf: pip install huggingface_hub"
  # hf fails with a timeout of more than 24 days, which some environments set to mean no limit.
  if ! HF_HUB_ETAG_TIMEOUT=86400 hf download "HuggingFaceTB/SmolLM2-$size-Instruct" \
    config.json model.safetensors tokenizer.json tokenizer_config.json --local-dir "$weights" >/dev/null; then
    printf '\n%s\n%s\n%s\n\n' '************************************************************' \
      "SKIPPED: SmolLM2-$size could not be downloaded, so this did not run: $*" \
      '************************************************************' >&2
    exit 0
  fi
  touch "$weights/.complete"
fi
install ollama ollama 'ollama=0.24.0=cpu*'
install llama llama-server 'llama.cpp=9222=cpu*'

mkdir -p "$store"
address=127.0.0.1:${OLLAMA_PORT:-$(free_port)}
# Without OLLAMA_NO_CLOUD the server calls out when it starts.
ollama=(env HOME="$store" OLLAMA_MODELS="$store/models" OLLAMA_HOST="$address" OLLAMA_NO_CLOUD=1
  "$cache/ollama/bin/ollama")
"${ollama[@]}" serve >"$logs/Ollama" 2>&1 &
servers+=($!)
wait_for Ollama "http://$address/api/version" $!
"${ollama[@]}" show smollm2-q8 >/dev/null 2>&1 || create smollm2-q8 "$weights" 8192 --quantize q8_0
create smollm2 smollm2-q8 8192
create smollm2-short smollm2-q8 768
export OLLAMA_URL=http://$address/v1

port=${LLAMA_CPP_PORT:-$(free_port)}
gguf=$("${ollama[@]}" show --modelfile smollm2-q8 | sed -n 's/^FROM //p')
"$cache/llama/bin/llama-server" --model "$gguf" --host 127.0.0.1 --port "$port" --offline \
  --ctx-size 4096 --parallel 1 --threads "$threads" --chat-template chatml >"$logs/llama.cpp" 2>&1 &
servers+=($!)
wait_for llama.cpp "http://127.0.0.1:$port/health" $!
export LLAMA_CPP_URL=http://127.0.0.1:$port/v1

"$@"
