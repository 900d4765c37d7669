#!/bin/sh
# Stops the instances while their unit is still there. Stores and settings are never removed.
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop 'bucketfs@*.service' || true
fi
