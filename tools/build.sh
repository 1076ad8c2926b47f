# The builds: release in build/, and sanitised, tsan, fuzz, arm and separate in folders below it.

# Relative paths in the key let a clone in another folder use the same cache.
export CCACHE_DIR=${CCACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ccache} CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
# Without these two, ccache keeps neither a precompiled header nor anything that is compiled with one.
export CCACHE_SLOPPINESS=pch_defines,time_macros
# In its depend mode ccache would not see a precompiled header change, and would give back stale objects.
export CCACHE_NODEPEND=1
ccache=$(realpath "$(dirname "${BASH_SOURCE[0]}")")/ccache.sh

build_dir() {
  if [[ $1 == release ]]; then echo build; else echo "build/$1"; fi
}

# Warnings are errors only under the compiler that the code is kept clean for.
warnings_option() {
  if [[ $(g++ -dumpversion) == 12 ]]; then echo -Dwerror=true; else echo -Dwerror=false; fi
}

# configure FLAVOUR TESTS: runs meson unless the folder already has these options.
configure() {
  local dir tests=$2 compiler=g++ options=("$(warnings_option)")
  local checked=(--buildtype=custom -Doptimization=1 -Ddebug=false -Db_ndebug=false -Db_lto=false -Db_lundef=false)
  # ASan marks each variable of a function's frame on every call, and gnu::flatten makes those frames huge. So the
  # builds with ASan read that attribute as a harmless one.
  local asan="-Db_sanitize=address,undefined" asan_flags="-Dflatten=hot -fno-sanitize-recover=all"
  dir=$(build_dir "$1")
  case $1 in
    release) options+=(--buildtype=release) ;;
    # A position-independent weft would begin every run by relocating a million of the sanitisers' records.
    sanitised) options+=("${checked[@]}" "$asan" -Db_pie=false "-Dcpp_args=$asan_flags -g1") ;;
    # DPDK's inline functions use fences, which GCC warns that ThreadSanitizer cannot follow. Under it GCC also
    # takes an empty std::optional for uninitialised.
    tsan) options+=("${checked[@]}" -Db_sanitize=thread "-Dcpp_args=-g1 -Wno-tsan -Wno-maybe-uninitialized") ;;
    fuzz)
      compiler=clang++-22
      options=("${checked[@]}" "$asan" -Db_pch=false
        "-Dcpp_args=$asan_flags -w -gline-tables-only -fsanitize=fuzzer-no-link")
      ;;
    # Each file alone, which shows that it includes what it uses.
    separate) options+=(--buildtype=plain -Dunity_units=false -Db_pch=false) ;;
    arm)
      make_sysroot || return
      options+=(--buildtype=release "--cross-file=$sysroot/sysroot.ini" --cross-file=tools/arm64.ini)
      ;;
  esac
  # Tests stay on once they are on, so that alternating commands do not reconfigure.
  if grep -qs -e -Dtests=true "$dir/dev-options"; then tests=true; fi
  options+=("-Dtests=$tests")

  if [[ -f $dir/build.ninja && $(cat "$dir/dev-options" 2>/dev/null) == "$ccache ${options[*]}" ]]; then return 0; fi
  # Meson would keep an option that is no longer given. Without its records it starts afresh, and the objects stay.
  rm -rf "$dir/meson-private" "$dir/dev-options"
  mkdir -p "$dir"
  if ! CXX="${ccache@Q} $compiler" CXX_LD=mold meson setup "${options[@]}" "$dir" >"$dir/dev-setup.log" 2>&1; then
    cat "$dir/dev-setup.log" >&2
    return 1
  fi
  echo "$ccache ${options[*]}" >"$dir/dev-options"
}

# build FLAVOUR TARGET...: tests are configured only when a target lies under tests/.
build() {
  local tests=false
  [[ $* != *tests/* ]] || tests=true
  configure "$1" $tests && ninja -C "$(build_dir "$1")" -j "$(nproc)" "${@:2}" >&2
}
