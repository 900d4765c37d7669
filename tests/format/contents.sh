#!/bin/bash
# contents.sh MNT: prints all that a fixture must keep showing. Sizes on disk are left out.
set -euo pipefail
export LC_ALL=C
cd "$1"

show() {
    local file
    for file; do
        printf '== %s\n' "$file"
        cat "$file"
    done
}

for table in */; do
    table=${table%/}
    stat -c '== %n: mode %a' "$table"
    show "$table/_schema" "$table/_rejects"
    cut -f 1-4 "$table/_partitions"
    find "$table" -name 'bucket-*' ! -path '*/_options/*' -print0 | sort -z |
        while IFS= read -rd '' bucket; do
            stat -c '%s bytes' "$bucket"
            show "$bucket"
        done
    find "$table/_load" -type f -printf 'load %f: %s bytes, %T@\n' | sort
done
show types/_snapshots/narrow/_rows accounts/_snapshots/opening/_rows accounts/_key/{2,3}
show events/_consumers/job/lag events/_where/user=7
bucketfs sql . 'SHOW SNAPSHOTS accounts'
echo '== accounts/_changelog/earliest'
head -n 9 accounts/_changelog/earliest
