# ./dev test: runs every suite, whatever fails, then totals them.

readonly results=build/test-results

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

gtest_suite() {
  suite "unit-$1" without_aslr timeout --foreground 30m "$(runnable "$1" tests/weft-tests)" --gtest_brief=1 \
    "--gtest_output=xml:$results/unit-$1.xml"
}

# pytest_suite FOLDER FLAVOUR [OPTION...]
pytest_suite() {
  WEFT=$(runnable "$2" weft) suite "$1-$2" without_aslr timeout --foreground 30m \
    "$python" -m pytest -q "tests/$1" "--junitxml=$results/$1-$2.xml" "${@:3}"
}

run_tests() {
  local full=$1
  install_missing "${build_packages[@]}" "${unit_test_packages[@]}" "${host_packages[@]}" "${pytest_packages[@]}"
  if [[ $full ]]; then install_missing "${interop_packages[@]}" "${arm_packages[@]}"; fi
  rm -rf $results
  mkdir -p $results
  export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS="suppressions='$PWD/tests/tsan.supp'"

  pytest_suite tools release
  if built release installable tests/weft-tests tests/verbs-tests tests/budget-paths tests/bench/vhost-load; then
    gtest_suite release
    pytest_suite budget release -n auto
    pytest_suite cli release -n auto -m "not large${full:+ or large}"
    pytest_suite install release
    pytest_suite live release -m "not large${full:+ or large}"
    if [[ $full ]]; then pytest_suite interop release; fi
  fi
  if built sanitised weft tests/weft-tests tests/verbs-tests; then
    gtest_suite sanitised
    pytest_suite cli sanitised -n auto -m "not large"
    if [[ $full ]]; then pytest_suite live sanitised -m "not large"; fi
  fi
  if [[ $full ]] && built tsan weft tests/weft-tests tests/verbs-tests; then
    gtest_suite tsan
    pytest_suite live tsan -m "multiworker and not large"
  fi
  if [[ $full ]] && built arm weft tests/weft-tests; then
    gtest_suite arm
    pytest_suite cli arm -k test_replay.py
    pytest_suite arm arm
  fi
  if [[ $full ]]; then
    ./dev package || echo 1 >"$results/build-package.status"
    pytest_suite package release
  fi
  "$python" tools/tally.py $results
}
