# shellcheck shell=bash
# Checks that scripts/spark_run.py, on two executors of this machine, gives the records that one
# mi-run gives. The first use installs Java and pyspark. MI_BIN may name a folder of built tools.
# shellcheck disable=SC2154 # scripts/check has sourced the environment.

use_tools
command -v java >/dev/null || require_packages default-jre-headless
if [[ ! -x $cache/spark/bin/spark-submit ]]; then
  require_packages python3 python3-venv
  python3 -m venv "$cache/spark"
  "$cache/spark/bin/pip" install --quiet --disable-pip-version-check pyspark
fi
PATH="$MI_BIN:$cache/spark/bin:$PATH"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mi-import examples/digits/digits.onnx -o "$work/digits.mi"

# A folder whose first file is empty, with Windows-1252 in the ids. The first rows prove a decimal
# comma, and the others have a point between thousands.
mkdir "$work/rows"
: >"$work/rows/0.csv"
for file in 1 2 '3 [last]'; do
  LC_ALL=C awk -F, -v OFS=';' -v file="$file" '
    NR == 1 { $1 = $1; print "id", $0; next }
    {
      $2 = file == 1 && NR == 3 ? "0,5" : file == 1 && NR == 2 ? 0 : "1.250"
      for (i = 0; i < 700; i++) print "K\366ln " file "-" NR "-" i, $0
    }' examples/digits/samples.csv >"$work/rows/$file.csv"
done
iconv -f windows-1252 -t utf-16 "$work/rows/1.csv" >"$work/utf16.csv"

# Everything stays on the loopback interface.
export SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost

# compare INPUT FILE...: runs INPUT on Spark, and the FILEs that it stands for in one process.
compare() {
  local flags=(--keep id --format csv) results=$1.results
  cat "${@:2}" | mi-run "$work/digits.mi" "${flags[@]}" >"$work/expected.csv"
  if ! spark-submit --master 'local-cluster[2,1,1024]' --conf spark.ui.enabled=false \
    scripts/spark_run.py --header --partitions 3 --mi-run "$(command -v mi-run)" \
    "$work/digits.mi" "$1" "$results" -- "${flags[@]}" >"$work/log" 2>&1; then
    tail -n 40 "$work/log" >&2
    exit 1
  fi
  local parts=("$results"/part-*)
  cat "${parts[@]}" | cmp - "$work/expected.csv"
  echo "${#parts[@]} partitions gave the same $(wc -l <"$work/expected.csv") lines as one process"
}

compare "$work/rows" "$work/rows"/*.csv
compare "$work/utf16.csv" "$work/utf16.csv"
