# ./dev lint and ./dev format.

# project_files [PATH...]: the files named, or those in the folders named, or all of them.
project_files() {
  find "${@:-.}" \( -path ./build -o -name .git -o -name '.*cache' \) -prune -o -type f -print | sed 's|^\./||' | sort
}

# Fills the arrays cpp, shell, py and typed_py.
sort_by_language() {
  local file files
  cpp=() shell=() py=() typed_py=()
  files=$(project_files "$@")
  while read -r file; do
    case $file in
      *.cpp | *.hpp) cpp+=("$file") ;;
      tools/*.sh) shell+=(dev) ;; # checked with the script that sources them
      dev | .ci/run | tests/bench/peer | *.sh) shell+=("$file") ;;
      *.py)
        py+=("$file")
        if [[ $file != tests/* || $file =~ ^tests/(bench|seeds|soak)/ ]]; then typed_py+=("$file"); fi
        ;;
    esac
  done <<<"$files"
  mapfile -t shell < <(printf '%s\n' "${shell[@]}" | sort -u | grep .)
}

check() {
  echo "== $1"
  if "${@:2}"; then passed=$((passed + 1)); else failed+=("$1"); fi
}

tidy() {
  configure release true && ninja -C build build.ninja >/dev/null && "$python" tools/tidy.py build "$@"
}

run_lint() {
  local passed=0 failed=() name
  install_missing "${build_packages[@]}" "${unit_test_packages[@]}" "${lint_packages[@]}"
  sort_by_language "$@"
  if (($# == 0)); then
    check warnings build release weft "${test_programs[@]}"
    check tidy.py "$python" -m pytest -q tests/lint
  fi
  if ((${#cpp[@]})); then
    check clang-format clang-format-19 --dry-run --Werror "${cpp[@]}"
    check floors "$python" tools/check_floors.py "${cpp[@]}"
    check clang-tidy tidy "${cpp[@]}"
  fi
  if ((${#shell[@]})); then check shellcheck shellcheck --external-sources --check-sourced "${shell[@]}"; fi
  if ((${#py[@]})); then check flake8 "$python" -m flake8 "${py[@]}"; fi
  if ((${#typed_py[@]})); then check mypy "$python" -m mypy "${typed_py[@]}"; fi

  for name in "${failed[@]}"; do echo "FAILED $name"; done
  echo "$passed passed, ${#failed[@]} failed"
  ((${#failed[@]} == 0))
}

run_format() {
  install_missing clang-format-19
  sort_by_language "$@"
  if ((${#cpp[@]})); then clang-format-19 -i "${cpp[@]}"; fi
}
