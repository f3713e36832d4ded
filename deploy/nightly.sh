#!/bin/sh
# Translate whatever is new. Takes the arguments of `hybridmt translate`, and exits with its status.
# In the crontab of any machine where RAY_API_SERVER_ADDRESS leads to the dashboard:
#
#   PATH=/opt/hybridmt/.venv/bin:/usr/bin:/bin
#   0 1 * * * /opt/hybridmt/deploy/nightly.sh s3://B/incoming s3://B/translated --system s3://B/vi-ja
#
# A repeat only does what is missing, and a run that overlaps the last one is refused.
set -u
address=${RAY_API_SERVER_ADDRESS:-http://127.0.0.1:8265}
jobs=$(dirname "$0")/../jobs
log=$(mktemp)
trap 'rm -f "$log"' EXIT
for pause in 0 300 1800; do
    sleep "$pause"
    { ray job submit --address "$address" --working-dir "$jobs" -- python translate.py "$@" 2>&1
      echo "ray exited with $?"; } | tee "$log"
    grep -q '^ray exited with 0$' "$log" && exit 0
    # `ray job submit` turns every failure into 1. A retry mends neither a mistake nor a bad row.
    for status in 2 3; do
        grep -q "command failed with exit code $status[,.]" "$log" && exit "$status"
    done
done
exit 1
