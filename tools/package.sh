#!/bin/bash
# Installs what it needs, builds a Debian package in the build folder, and prints the file's path.
# The package holds what `meson install` installs, and the pages of docs/.
set -euo pipefail
# shellcheck source=tools/setup.sh
. "$(dirname "$0")/setup.sh"
umask 022

templates=$source_root/tools/package/debian
folder=$build_root/package
# dpkg's tools expect to run beside a folder named debian, with the package's tree inside it.
debian=$folder/debian
tree=$debian/bucketfs
documents=$tree/usr/share/doc/bucketfs

# With Debian's hardening flags, but for its -O2: the speed is that of any release build.
build() {
    local -x DEB_BUILD_MAINT_OPTIONS='hardening=+all reproducible=-all' DEB_CFLAGS_MAINT_STRIP='-g -O2'
    local compiling linking
    compiling="$(dpkg-buildflags --get CPPFLAGS) $(dpkg-buildflags --get CFLAGS)"
    linking=$(dpkg-buildflags --get LDFLAGS)
    configure "$folder" --prefix=/usr -Dtests=disabled -Dcurl=enabled -Ddebug=false \
        -Dc_args="$compiling" -Dc_link_args="$linking"
    compile "$folder"
}

# Debian wants programs stripped, links relative, man pages compressed and units in /lib.
install_tree() {
    DESTDIR=$tree meson install --quiet --no-rebuild -C "$folder" >&2
    strip --remove-section=.comment --remove-section=.note "$tree/usr/bin/bucketfs"
    mv "$tree/usr/lib" "$tree"
    local link
    for link in "$tree"/usr/sbin/*; do
        ln -sf ../bin/bucketfs "$link"
    done
    find "$tree/usr/share/man" -type f -exec gzip -9n {} +
    find "$tree/usr/share/man" -type l | while read -r link; do
        ln -s "$(readlink "$link").gz" "$link.gz"
        rm "$link"
    done
}

# write_documents VERSION
write_documents() {
    install -m 644 -t "$documents" "$source_root/README.md"
    install -m 644 -D -t "$documents/docs" "$source_root"/docs/*.{md,svg}
    install -m 644 "$source_root/LICENSE" "$documents/copyright"
    printf 'bucketfs (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' "$1" "$1" \
        "$(sed -n 's/^Maintainer: //p' "$templates/control")" \
        "$(date -uRd "@$SOURCE_DATE_EPOCH")" >"$debian/changelog"
    gzip -9n <"$debian/changelog" >"$documents/changelog.gz"
}

write_control() (
    local script
    cd "$folder"
    cp "$templates/control" "$debian"
    for script in "$templates"/*.sh; do
        install -D -m 755 "$script" "$tree/DEBIAN/$(basename "$script" .sh)"
    done
    dpkg-shlibdeps "$tree/usr/bin/bucketfs"
    # libfuse's list of symbols dates some too early, so the version is that of this build.
    dpkg-gencontrol -P"$tree" -Vfuse:Version="$(dpkg-query -W -f '${source:Upstream-Version}' fuse3)"
    cd "$tree"
    find . -path ./DEBIAN -prune -o -type f -printf '%P\0' | LC_ALL=C sort -z |
        xargs -0 md5sum >DEBIAN/md5sums
)

if (($# > 0)); then
    say "Usage: tools/package.sh"
    exit 2
elif ! command -v dpkg >/dev/null; then
    say "A Debian package is built on Debian or Ubuntu. docs/install.md covers other systems."
    exit 1
fi

install_packages "${build_packages[@]}" dpkg-dev
: "${SOURCE_DATE_EPOCH:=$(git -C "$source_root" log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH
say "Building bucketfs in $folder"
build
rm -rf "$debian"
install_tree
read -r _ version < <("$tree/usr/bin/bucketfs" version)
write_documents "$version"
write_control >&2
package=$build_root/bucketfs_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$tree" "$package" >/dev/null
printf '%s\n' "$package"
