# The five builds: release in build/, and sanitised, tsan, fuzz and arm in folders below it.

# Relative paths in the key let a clone in another folder use the same cache.
export CCACHE_DIR=${CCACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ccache} CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

build_dir() {
  if [[ $1 == release ]]; then echo build; else echo "build/$1"; fi
}

# Warnings are errors only under the compiler that the code is kept clean for.
warnings_option() {
  if [[ $(g++ -dumpversion) == 12 ]]; then echo -Dwerror=true; else echo -Dwerror=false; fi
}

# configure FLAVOUR TESTS: runs meson unless the folder already has these options.
configure() {
  local dir tests=$2 compiler=g++ options=("$(warnings_option)") again=()
  # Most of a file's time goes on the libraries' headers, so these builds compile a dozen files as one. They name the
  # files by full paths, which the map keeps out of the objects and so of ccache's key.
  local checked=(--buildtype=custom -Doptimization=1 -Ddebug=false -Db_ndebug=false -Db_lto=false -Db_lundef=false
    -Dunity=on -Dunity_size=12)
  local joined="-Dcpp_args=-Wno-shadow -Wno-subobject-linkage -ffile-prefix-map=${PWD@Q}/="
  dir=$(build_dir "$1")
  case $1 in
    release) options+=(--buildtype=release) ;;
    sanitised) options+=("${checked[@]}" "-Db_sanitize=address,undefined" "$joined -g1 -fno-sanitize-recover=all") ;;
    # DPDK's inline functions use fences, which GCC warns that ThreadSanitizer cannot follow. Under it GCC also
    # takes an empty std::optional for uninitialised.
    tsan) options+=("${checked[@]}" -Db_sanitize=thread "$joined -g1 -Wno-tsan -Wno-maybe-uninitialized") ;;
    fuzz)
      compiler=clang++-22
      options=("${checked[@]}" "-Db_sanitize=address,undefined"
        "$joined -w -gline-tables-only -fsanitize=fuzzer-no-link -fno-sanitize-recover=all")
      ;;
    arm)
      make_sysroot || return
      options+=(--buildtype=release "--cross-file=$sysroot/sysroot.ini" --cross-file=tools/arm64.ini)
      ;;
  esac
  # Tests stay on once they are on, so that alternating commands do not reconfigure.
  if grep -qs -e -Dtests=true "$dir/dev-options"; then tests=true; fi
  options+=("-Dtests=$tests")

  if [[ -f $dir/build.ninja ]]; then
    [[ $(cat "$dir/dev-options" 2>/dev/null) != "${options[*]}" ]] || return 0
    # Meson 1.0's --reconfigure ignores the compiler's options.
    meson configure "${options[@]}" "$dir" >/dev/null || return
    again=(--reconfigure)
  fi
  mkdir -p "$dir"
  if ! CXX="ccache $compiler" CXX_LD=mold meson setup "${again[@]}" "${options[@]}" "$dir" >"$dir/dev-setup.log" 2>&1; then
    cat "$dir/dev-setup.log" >&2
    return 1
  fi
  echo "${options[*]}" >"$dir/dev-options"
}

# build FLAVOUR TARGET...: tests are configured only when a target lies under tests/.
build() {
  local tests=false
  [[ $* != *tests/* ]] || tests=true
  configure "$1" $tests && ninja -C "$(build_dir "$1")" -j "$(nproc)" "${@:2}" >&2
}
