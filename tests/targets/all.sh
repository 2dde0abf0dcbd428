#!/usr/bin/env bash
# Times every feature beside its peers. Usage: all.sh PYTHON FOLDER
# It takes about two hours, 24 GB of memory and 60 GB of disk.
set -euo pipefail
python=$1 scripts=$(dirname "$0")
folder=$(mktemp -d "$2/graysort-targets.XXXXXX")
trap 'rm -rf "$folder"' EXIT

run() { echo "## $*"; "$python" "$scripts/$1.py" "${@:2}"; }
on_files() { run "$1" "$folder" "${@:2}"; }

run kernels
on_files generate_validate
on_files records
on_files report
on_files terasort 10GB 5
on_files ray_sort 1 3
on_files ray_sort 10 1
on_files s3 1GB 3
for size in 100MB 5GB; do
    on_files tables $size
    on_files tables $size --memory 512MB
done
rm -f "$folder"/*.*
on_files jobs tiny 3
on_files jobs wordcount 300MB 3
on_files jobs wordcount 3GB 1
on_files jobs streaming 1GB 1
for format in parquet csv; do
    on_files jobs join 50000000 1 $format
    on_files jobs join 50000000 1 $format 256MB
done
on_files jobs bloom
