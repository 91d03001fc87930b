#!/bin/sh
# Installs a release of llm-verify on Linux or macOS, after checking its SHA-256 sum.
#
#   LLM_VERIFY_VERSION       a release, such as 1.2.0 (default: latest)
#   LLM_VERIFY_INSTALL_DIR   where the program goes (default: ~/.local/bin)
#   LLM_VERIFY_RELEASES_URL  a mirror of the releases page
set -eu

fail() {
	printf 'install: %s\n' "$1" >&2
	exit 1
}

# Nothing runs before the last line, so a download of this script that is cut short does nothing.
main() {
	releases=${LLM_VERIFY_RELEASES_URL:-https://github.com/llmverify/llm-verify/releases}
	version=${LLM_VERIFY_VERSION:-latest}
	dir=${LLM_VERIFY_INSTALL_DIR:-$HOME/.local/bin}

	case $version in
	latest) from=${releases%/}/latest/download ;;
	*[!0-9A-Za-z.+-]*) fail "LLM_VERIFY_VERSION should be a release such as 1.2.0, or latest" ;;
	*) from=${releases%/}/download/v${version#v} ;;
	esac
	case $(uname -s) in
	Linux) os=linux sha256=sha256sum ;;
	Darwin) os=darwin sha256='shasum -a 256' ;;
	*) fail "this script is for Linux and macOS; on Windows use install.ps1, and elsewhere go install" ;;
	esac
	case $(uname -m) in
	x86_64 | amd64) arch=amd64 ;;
	aarch64 | arm64) arch=arm64 ;;
	*) fail "there is no release for $(uname -m); use go install" ;;
	esac
	archive=llm-verify_${os}_$arch.tar.gz

	# Beside the target, so that the last step is a rename and a failure leaves the old program whole.
	mkdir -p "$dir"
	work=$(mktemp -d "$dir/.llm-verify.XXXXXX") || fail "cannot write in $dir; set LLM_VERIFY_INSTALL_DIR"
	trap 'rm -rf "$work"' EXIT
	trap 'exit 1' HUP INT TERM

	for file in checksums.txt "$archive"; do
		curl -fsSL --retry 3 -o "$work/$file" "$from/$file" || fail "could not download $from/$file"
	done
	want=$(awk -v name="$archive" '$2 == name { print $1 }' "$work/checksums.txt")
	[ -n "$want" ] || fail "checksums.txt does not list $archive; nothing was installed"
	got=$($sha256 <"$work/$archive")
	[ "${got%% *}" = "$want" ] || fail "$archive has the SHA-256 sum ${got%% *}, not $want; nothing was installed"

	tar -xzf "$work/$archive" -C "$work" llm-verify
	installed=$("$work/llm-verify" --version)
	mv -f "$work/llm-verify" "$dir/"
	printf 'Installed %s in %s\n' "$installed" "$dir"
	case :$PATH: in
	*:"$dir":*) echo "Try: llm-verify demo" ;;
	*) echo "Add that directory to PATH, then try: llm-verify demo" ;;
	esac
}

main
