#!/bin/sh
# Running instances are left alone: a restart would end every open file on their mounts.
set -e
if [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload || true
fi
