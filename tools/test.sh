# ./dev test: runs every suite, whatever fails, then totals them.

readonly test_programs=(tests/weft-tests tests/verbs-tests tests/budget-paths tests/bench/vhost-load tests/aimd/weft
  tests/fake_nic/weft)

# suite NAME COMMAND...: the command writes $results/NAME.xml. Its status is kept too, since a leak or a crash
# may come after the report.
suite() {
  local status=0
  echo "== $1"
  "${@:2}" || status=$?
  echo $status >"$results/$1.status"
}

# GCC 12's sanitisers cannot lay out their shadow memory under the wider address randomisation of new kernels.
without_aslr() {
  if setarch -R true 2>/dev/null; then setarch -R "$@"; else "$@"; fi
}

# built FLAVOUR TARGET...: a failed build counts as a failure, and keeps stale binaries from being tested.
built() {
  build "$@" && return
  echo 1 >"$results/build-$1.status"
  return 1
}

# runnable FLAVOUR PROGRAM: prints the path that runs it on this machine. For arm, that is a script around qemu-user.
runnable() {
  local program
  program=$PWD/$(build_dir "$1")/$2
  if [[ $1 == arm ]]; then
    printf '#!/bin/bash\nexec qemu-aarch64 -L %q %q "$@"\n' "$sysroot" "$program" >"$program-emulated"
    program+=-emulated
    chmod +x "$program"
  fi
  echo "$program"
}

# gtest_suite FLAVOUR: a shard of the tests on each core, up to eight.
gtest_suite() {
  local program shard shards running=()
  program=$(runnable "$1" tests/weft-tests)
  shards=$(OMP_THREAD_LIMIT=8 nproc)
  for ((shard = 0; shard < shards; shard++)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard suite "unit-$1-$shard" without_aslr timeout --foreground 30m \
      "$program" --gtest_brief=1 "--gtest_output=xml:$results/unit-$1-$shard.xml" &
    running+=($!)
  done
  wait "${running[@]}"
}

# pytest_suite FOLDER FLAVOUR [OPTION...]: its results are named by the folder, and by `label` or else the flavour.
pytest_suite() {
  local name=$1-${label:-$2}
  WEFT=$(runnable "$2" weft) suite "$name" without_aslr timeout --foreground 30m \
    "$python" -m pytest -q "tests/$1" "--junitxml=$results/$name.xml" "${@:3}"
}

# A live test spends most of its time waiting, so each core takes two. But the tests run several copies of weft,
# and two different copies could count on the same free hugepages, so on a machine that has any the tests take turns.
live_workers() {
  if grep -q '^HugePages_Total: *[1-9]' /proc/meminfo; then echo 1; else echo $((2 * $(nproc))); fi
}

test_release() {
  pytest_suite tools release
  built release installable "${test_programs[@]}" || return 0
  gtest_suite release
  pytest_suite budget release -n auto
  pytest_suite cli release -n auto -m "not large"
  pytest_suite install release
  pytest_suite live release -n "$(live_workers)" --maxprocesses 16 --dist loadgroup -m "not large"
}

test_sanitised() {
  built sanitised weft tests/weft-tests tests/aimd/weft || return 0
  gtest_suite sanitised
  pytest_suite cli sanitised -n auto -m "not large and not heavy"
}

# The further live tests here run one at a time, since sanitised switches and large labs need the cores.
test_full() {
  test_release
  test_sanitised
  if built release installable "${test_programs[@]}"; then
    label=large pytest_suite cli release -n auto -m large
    label=large pytest_suite live release -m large
    pytest_suite interop release
  fi
  if built sanitised weft tests/verbs-tests tests/aimd/weft tests/fake_nic/weft; then
    label=heavy pytest_suite cli sanitised -n auto -m heavy
    pytest_suite live sanitised -m "not large"
  fi
  if built tsan weft tests/weft-tests tests/verbs-tests tests/fake_nic/weft; then
    gtest_suite tsan
    pytest_suite live tsan -m "multiworker and not large"
  fi
  if built arm weft tests/weft-tests; then
    gtest_suite arm
    pytest_suite cli arm -k test_replay.py
    pytest_suite arm arm
  fi
  built separate weft "${test_programs[@]}" || true
  ./dev package || echo 1 >"$results/build-package.status"
  pytest_suite package release
}

# run_tests release|sanitised|full
run_tests() {
  local results=build/test-results/$1 label=
  install_missing "${build_packages[@]}" "${unit_test_packages[@]}" "${host_packages[@]}" "${pytest_packages[@]}"
  if [[ $1 == full ]]; then
    install_missing "${interop_packages[@]}" "${arm_packages[@]}"
    install_conda_programs
  fi
  rm -rf "$results"
  mkdir -p "$results"
  export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS="suppressions='$PWD/tests/tsan.supp'"
  "test_$1"
  "$python" tools/tally.py "$results"
}
