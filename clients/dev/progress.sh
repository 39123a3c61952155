# How ./dev speaks: on standard error, so that standard output is the program's alone.

say() { echo "dev: $*" >&2; }

die() {
  say "$*"
  exit 2
}

# step TITLE COMMAND...: shows a line of its output every few seconds, and all of it if it fails.
step() {
  local log
  log=$(mktemp)
  if ! "${@:2}" 2>&1 | tee "$log" | show_some_lines "$1"; then
    cat "$log" >&2
    rm "$log"
    die "$1 failed: ${*:2}"
  fi
  rm "$log"
}

show_some_lines() {
  local line latest='' next=$((SECONDS + 3))
  while read -r -t 1 line || (($? > 128)); do  # a time-out, after which a line may be due
    latest=${line:-$latest}
    [[ $latest ]] && ((SECONDS >= next)) || continue
    say "$1: ${latest:0:90}"
    latest='' next=$((SECONDS + 5))
  done
}
