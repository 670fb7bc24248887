#!/bin/sh
# Installs or upgrades epicd in /opt/epicd, with its user, a starter configuration and its units.
set -eu
cd "$(dirname "$0")/.."
[ "$(id -u)" = 0 ] || { echo "Run this as root." >&2; exit 1; }
umask 022

# The unit hides /home and /root, so the Python must be elsewhere.
"${PYTHON:-/usr/bin/python3}" -m venv /opt/epicd
# Leaving out llama.cpp's tools and vision support cuts the build to a third.
echo 'set(LLAMA_BUILD_COMMON OFF)' > /opt/epicd/short-build.cmake
echo "Installing epicd into /opt/epicd. Compiling llama.cpp takes some minutes, once."
CMAKE_ARGS="-DLLAVA_BUILD=OFF -DCMAKE_PROJECT_llama.cpp_INCLUDE=/opt/epicd/short-build.cmake ${CMAKE_ARGS:-}" \
    /opt/epicd/bin/pip install --quiet --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"
ln -sf /opt/epicd/bin/epicctl /usr/local/bin/

id epicd >/dev/null 2>&1 || useradd --system --user-group --home-dir /var/lib/epicd --shell /usr/sbin/nologin epicd
if [ ! -e /etc/epicd ]; then
    /opt/epicd/bin/epicctl init /etc/epicd >/dev/null
    chown -R root:epicd /etc/epicd
    chmod -R u=rwX,g=rX,o= /etc/epicd
fi

install -m 644 systemd/epicd.service systemd/epicd-helper.service systemd/epicd-helper.socket /etc/systemd/system/
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl try-restart epicd  # after an upgrade
fi
echo "The configuration is in /etc/epicd. Start with: systemctl enable --now epicd"
