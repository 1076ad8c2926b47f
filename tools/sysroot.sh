# Debian's arm64 libraries, unpacked under the user's cache. apt keeps a state of its own for them, so the machine's
# packages and architectures stay as they are.

sysroot_packages=("${library_packages[@]}" "${unit_test_packages[@]}" libc6-dev libstdc++6)
# A new list of packages gets a new folder.
sysroot=${XDG_CACHE_HOME:-$HOME/.cache}/weft/arm64-$(cksum <<<"${sysroot_packages[*]}" | cut -d ' ' -f 1)

# download_for_arm FOLDER PACKAGE...: leaves them, and all that they depend on, in FOLDER/archives.
download_for_arm() {
  local state=$1
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=- -o Debug::NoLocking=1)
  mkdir -p "$state"/{lists,archives}/partial && touch "$state/status" || return
  # shellcheck disable=SC2016 # apt fills these in, from the mirrors that the machine uses
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' 'Identifier: Packages' |
    sort -u >"$state/sources.list"
  "${apt[@]}" update && "${apt[@]}" install -y --download-only --no-install-recommends "${@:2}"
}

# unpack_sysroot FOLDER DEB...
unpack_sysroot() {
  local file
  for file in "${@:2}"; do dpkg-deb --extract "$file" "$1" || return; done
  # An absolute link would lead out to the machine's own files.
  find "$1"/{lib,usr/lib} -type l -lname '/*' | while read -r file; do
    ln -sfnr "$1$(readlink "$file")" "$file"
  done
  printf "[constants]\nsysroot = '%s'\n" "$sysroot" >"$1/sysroot.ini"
}

# The folder appears whole or not at all.
make_sysroot() {
  local draft status=0
  [[ ! -d $sysroot ]] || return 0
  echo "./dev: unpacking arm64 libraries into $sysroot" >&2
  mkdir -p "${sysroot%/*}" && draft=$(mktemp -d "$sysroot.XXXXXX") || return
  download_for_arm "$draft" "${sysroot_packages[@]}" >&2 && unpack_sysroot "$draft/root" "$draft"/archives/*.deb &&
    mv -T "$draft/root" "$sysroot" || status=$?
  rm -rf "$draft"
  return $status
}
