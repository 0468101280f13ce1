# Sourced from the repository root. Puts Rust (with the Wasm target), Node and the npm packages on
# PATH, installing what is missing. The user's own tools are used where they serve.

sluice_cache="${XDG_CACHE_HOME:-$HOME/.cache}/sluice"
export PATH="$PWD/node_modules/.bin:$sluice_cache/env/bin:$PATH"
export WRANGLER_SEND_METRICS=false CLOUDFLARE_CF_FETCH_ENABLED=false

rust_needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
node_needed=24

at_least() {
  [ -n "$2" ] && printf '%s\n' "$1" "$2" | sort -C -t. -k1,1n -k2,2n
}

rust_serves() {
  at_least "$rust_needed" "$(rustc --version 2>/dev/null | cut -d' ' -f2)" || return 1
  [ -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ] ||
    rustup target add wasm32-unknown-unknown 2>/dev/null
}

node_serves() {
  at_least "$node_needed" "$(node --version 2>/dev/null | tr -d v)"
}

install_toolchain() {
  local packages=() verb=create
  rust_serves || packages+=(rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0)
  node_serves || packages+=("nodejs=$node_needed")
  [ ${#packages[@]} -gt 0 ] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "Sluice needs Rust $rust_needed or later with the wasm32-unknown-unknown target (https://rustup.rs)" \
      "and Node $node_needed or later (https://nodejs.org). Missing: ${packages[*]}." \
      "Install them, or install micromamba and they will be fetched for you." >&2
    return 1
  fi
  [ ! -d "$sluice_cache/env/conda-meta" ] || verb=install
  echo "Installing ${packages[*]} into $sluice_cache/env" >&2
  micromamba "$verb" --yes --quiet --prefix "$sluice_cache/env" --channel conda-forge "${packages[@]}" >&2 && hash -r
}

install_packages() {
  cmp -s package-lock.json node_modules/.installed ||
    { npm install --no-save >&2 && cp package-lock.json node_modules/.installed; }
}

install_toolchain && install_packages
