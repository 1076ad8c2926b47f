# ./dev fuzz: what each target learns is kept in build/fuzz/corpus, and what breaks it in build/fuzz/findings.

# fuzz_one TARGET
fuzz_one() {
  local learned=build/fuzz/corpus/$1 log=build/fuzz/$1.log dictionary=()
  mkdir -p "$learned" build/fuzz/findings
  if [[ $1 == *_file || $1 == api ]]; then dictionary=(-dict=build/fuzz/keys.dict); fi
  if WEFT_FUZZ_TARGET=$1 UBSAN_OPTIONS=print_stacktrace=1 build/fuzz/tests/weft-fuzz "-max_total_time=${FUZZ_SECONDS:-900}" \
    -max_len=4096 -len_control=10 -timeout=60 "-artifact_prefix=build/fuzz/findings/$1-" "${dictionary[@]}" \
    "$learned" "tests/fuzz/corpus/$1" >"$log" 2>&1 </dev/null; then
    echo "$1: $(grep -a DONE "$log")"
  else
    echo "$1: FAILED; see $log"
    return 1
  fi
}

run_fuzz() {
  local target targets=("$@")
  if (($# == 0)); then mapfile -t targets < <(ls tests/fuzz/corpus); fi
  for target in "${targets[@]}"; do
    [[ $target != */* && -d tests/fuzz/corpus/$target ]] && continue
    echo "./dev: there is no fuzz target '$target'; the folders of tests/fuzz/corpus name them" >&2
    return 2
  done
  install_missing "${build_packages[@]}" "${unit_test_packages[@]}" "${fuzz_packages[@]}"
  build fuzz tests/weft-fuzz
  grep -oh '"[a-z_0-9]\+"' schemas/*.json | sort -u >build/fuzz/keys.dict
  export -f fuzz_one
  # shellcheck disable=SC2016 # the inner shell expands it
  printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz_one "$0"'
}
