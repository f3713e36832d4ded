#!/bin/sh
# Translate whatever is new. Takes the arguments of `hybridmt translate`. In the crontab of the
# head node, or of any machine where RAY_API_SERVER_ADDRESS leads to the dashboard:
#
#   PATH=/opt/hybridmt/.venv/bin:/usr/bin:/bin
#   0 1 * * * /opt/hybridmt/deploy/nightly.sh s3://B/incoming s3://B/translated --system s3://B/vi-ja
#
# A repeat only does what is missing, and a run that overlaps the last one is refused.
set -u
address=${RAY_API_SERVER_ADDRESS:-http://127.0.0.1:8265}
jobs=$(dirname "$0")/../jobs
for pause in 300 1800 0; do
    ray job submit --address "$address" --working-dir "$jobs" -- python translate.py "$@" && exit 0
    sleep "$pause"
done
exit 1
