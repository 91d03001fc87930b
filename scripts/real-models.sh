#!/usr/bin/env bash
# Installs and starts real model servers on loopback, for tests and measurements.
#
#   eval "$(scripts/real-models.sh start)"    # Ollama and llama.cpp with SmolLM2-135M
#   scripts/real-models.sh add 360M Q4_0      # another size or precision, on Ollama
#   scripts/real-models.sh stop
#
# It needs micromamba, and keeps everything under $LLM_VERIFY_MODELS.
set -euo pipefail

home=${LLM_VERIFY_MODELS:-${XDG_CACHE_HOME:-$HOME/.cache}/llm-verify-models}
ollama_port=${LLM_VERIFY_OLLAMA_PORT:-21434}
llamacpp_port=${LLM_VERIFY_LLAMACPP_PORT:-21435}
threads=${LLM_VERIFY_MODEL_THREADS:-$(getconf _NPROCESSORS_ONLN)}
export OLLAMA_HOST=127.0.0.1:$ollama_port OLLAMA_MODELS=$home/ollama-models OLLAMA_NO_CLOUD=1 OLLAMA_KEEP_ALIVE=1h

# Each program has a prefix to itself: Ollama crashes on llama.cpp's libggml.
install() {
	[ -x "$home/$1/bin/$2" ] || micromamba create -q -y -p "$home/$1" -c conda-forge "$3" >&2
}

ollama() { "$home/ollama/bin/ollama" "$@"; }

# serve NAME URL COMMAND... starts COMMAND unless URL already answers.
serve() {
	local name=$1 url=$2
	shift 2
	curl -fs -o /dev/null "$url" && return
	nohup "$@" </dev/null >"$home/$name.log" 2>&1 &
	echo $! >"$home/$name.pid"
	curl -fs -o /dev/null --retry 120 --retry-delay 1 --retry-all-errors "$url" && return
	echo "$name did not start; see $home/$name.log" >&2
	return 1
}

# register NAME PATH makes Ollama serve the weights at PATH.
register() {
	ollama show "$1" >/dev/null 2>&1 && return
	printf 'FROM %s\nPARAMETER num_thread %s\n' "$2" "$threads" >"$home/$1.modelfile"
	ollama create "$1" -f "$home/$1.modelfile" >>"$home/create.log" 2>&1
}

# add SIZE [PRECISION] serves smollm2-SIZE[-PRECISION], in lower case, and
# smollm2-SIZE-imported, whose punctuation is split as Ollama's importer splits it.
add() {
	local size=$1 precision=${2:-F16} base name weights imported
	base=$(echo "smollm2-$size" | tr '[:upper:]' '[:lower:]')
	name=$base
	[ "$precision" = F16 ] || name=$(echo "$base-$precision" | tr '[:upper:]' '[:lower:]')
	weights=$home/weights/$base
	[ -f "$weights/model.safetensors" ] ||
		"$home/hf/bin/hf" download "HuggingFaceTB/SmolLM2-$size-Instruct" --quiet \
			--include '*.json' --include '*.safetensors' --local-dir "$weights" >&2
	register "$base-imported" "$weights"
	if [ ! -f "$home/$name.gguf" ]; then
		imported=$(ollama show "$base-imported" --modelfile | sed -n 's/^FROM //p')
		"$home/llamacpp/bin/llama-quantize" --override-kv tokenizer.ggml.pre=str:smollm \
			"$imported" "$home/$name.part" "$precision" >>"$home/create.log" 2>&1
		mv "$home/$name.part" "$home/$name.gguf"
	fi
	register "$name" "$home/$name.gguf"
}

start() {
	mkdir -p "$home"
	install ollama ollama 'ollama=0.24.0=cpu*'
	install llamacpp llama-server 'llama.cpp=9222=cpu*'
	install hf hf huggingface_hub
	serve ollama "http://$OLLAMA_HOST/api/version" "$home/ollama/bin/ollama" serve
	add 135M
	add 135M Q8_0
	# Q8_0, because this build of llama.cpp runs 16-bit weights three times slower.
	serve llamacpp "http://127.0.0.1:$llamacpp_port/health" "$home/llamacpp/bin/llama-server" \
		--model "$home/smollm2-135m-q8_0.gguf" --host 127.0.0.1 --port "$llamacpp_port" \
		--threads "$threads" --ctx-size 16384 --offline
	echo "export LLM_VERIFY_TEST_OLLAMA=http://$OLLAMA_HOST"
	echo "export LLM_VERIFY_TEST_LLAMACPP=http://127.0.0.1:$llamacpp_port"
	echo "export LLM_VERIFY_TEST_MODELS='$home'"
}

stop() {
	for pid in "$home"/*.pid; do
		[ -f "$pid" ] || continue
		# A stale file may name some other program's process.
		if ps -p "$(cat "$pid")" -o args= | grep -qF "$home"; then kill "$(cat "$pid")"; fi
		rm "$pid"
	done
}

case ${1:-} in
start | add | stop) "$@" ;;
*)
	echo "usage: $0 start | add SIZE [PRECISION] | stop" >&2
	exit 2
	;;
esac
