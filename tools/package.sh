# ./dev package: Debian packages in build/package, each built from a copy of the sources and checked by lintian.

readonly packages=$PWD/build/package

# dpkg-shlibdeps asks dpkg which package holds each library, and which version brought each symbol. The sysroot was
# only unpacked, so this writes those records for it. The folder appears whole or not at all.
make_arm_database() {
  local database=$sysroot/dpkg draft file name
  [[ ! -d $database ]] || return 0
  draft=$(mktemp -d "$database.XXXXXX")
  download_for_arm "$draft" "${sysroot_packages[@]}" >&2
  mkdir "$draft"/{dpkg,dpkg/info}
  for file in "$draft"/archives/lib*.deb; do
    name=$(dpkg-deb --field "$file" Package)
    dpkg-deb --control "$file" "$draft/$name"
    [[ -f $draft/$name/shlibs ]] || continue
    cp "$draft/$name/shlibs" "$draft/dpkg/info/$name.shlibs"
    if [[ -f $draft/$name/symbols ]]; then cp "$draft/$name/symbols" "$draft/dpkg/info/$name.symbols"; fi
    dpkg-deb --fsys-tarfile "$file" | tar --list | sed -n "s|^\./\(.*\.so.*\)|$sysroot/\1|p" >"$draft/dpkg/info/$name.list"
    printf 'Package: %s\nStatus: install ok installed\n%s\n\n' "$name" \
      "$(dpkg-deb --field "$file" Version Architecture Maintainer Description)" >>"$draft/dpkg/status"
  done
  mv -T "$draft/dpkg" "$database"
  rm -rf "$draft"
}

# build_package ARCHITECTURE: with the flags and folder names of ./dev build, so that ccache has most of it already.
build_package() (
  local flavour=release options=("$(warnings_option)") cross=()
  if [[ $1 != "$(dpkg --print-architecture)" ]]; then
    install_missing "${arm_packages[@]}"
    make_sysroot
    make_arm_database
    flavour=arm
    options+=("--cross-file=$sysroot/sysroot.ini" --cross-file=tools/arm64.ini)
    cross=("--host-arch=$1" --no-check-builddeps)
    export WEFT_SHLIBDEPS_OPTIONS="--admindir=$sysroot/dpkg -l$sysroot/lib/aarch64-linux-gnu -l$sysroot/usr/lib/aarch64-linux-gnu"
  fi
  rm -rf "$packages/source" "$packages"/weft_*_"$1".*
  mkdir -p "$packages/source"
  tar --create --exclude=./build --exclude=./.git --exclude=__pycache__ . | tar --extract --directory "$packages/source"
  cd "$packages/source"
  CXX="${ccache@Q} g++" CXX_LD=mold CCACHE_BASEDIR=$PWD WEFT_BUILD_DIR=$(build_dir $flavour) WEFT_MESON_OPTIONS=${options[*]} \
    dpkg-buildpackage --build=binary --no-sign "${cross[@]}" >&2
  cd "$packages"
  rm -rf source
  lintian --profile debian --allow-root --display-info --fail-on error,warning "$packages"/weft_*_"$1".changes >&2
  ls "$packages"/weft_*_"$1".deb
)

# run_package [ARCHITECTURE...]: by default this machine's own, and arm64.
run_package() {
  local architecture own
  own=$(dpkg --print-architecture)
  for architecture; do
    if [[ $architecture != "$own" && $architecture != arm64 ]]; then
      echo "./dev: cannot build a package for '$architecture' here; choose $own or arm64" >&2
      return 2
    fi
  done
  install_missing "${build_packages[@]}" "${packaging_packages[@]}"
  for architecture in $(printf '%s\n' "${@:-$own arm64}" | xargs -n 1 | uniq); do build_package "$architecture"; done
}
