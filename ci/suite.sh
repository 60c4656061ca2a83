# shellcheck shell=bash
# What every script in ci/suites starts with. `make suite SUITE=NAME` runs one.
#
#   PREFIX    Headway as installed, with its bin/ first in PATH
#   SCRATCH   an empty directory, removed afterwards
#   DEPTH     quick for `make test`, full for `make test-full`
#   ONLY      if set, a regular expression: checks with other names are left out

set -uo pipefail
: "${PREFIX:?run this with: make suite SUITE=${0##*/}}" "${RESULTS:?}" "${DEPTH:?}"
suite=${0##*/}
suite_files=$(mktemp -d)
suite_group=
export SCRATCH=$suite_files/scratch
mkdir "$SCRATCH"
trap 'kill -KILL -- "-$suite_group" 2>/dev/null; rm -rf "$suite_files"; refuse_blind_spots' EXIT

# record ok|FAILED|skipped NAME [REMARK]
record() {
    printf 'test %s: %s ... %s%s\n' "$suite" "$2" "$1" "${3:+ ($3)}" | tee -a "$RESULTS.$1"
}

# A misspelt `check` would otherwise leave a test out in silence.
command_not_found_handle() {
    record FAILED "$1" "no such command" >&2
    return 127
}

# `set -e` sees neither the left of `&&` nor a command after `!`, so a function may have those only as its
# last line, before `||`, or as a condition.
refuse_blind_spots() {
    local line
    while read -r line; do
        record FAILED "$line" "a failure here would pass; put each command on its own line, or use if"
    done < <(declare -f | awk '
        suspect { if (!/^}/) print suspect }
        { suspect = ""; code = $0; gsub(/"[^"]*"|\047[^\047]*\047|\[\[.*\]\]|\(\([^;{]*\)\)/, "x", code) }
        code ~ /^ +! | [&]& / { if (code !~ /^ +(if|elif|while|until|needs) | \|\| |["\047]/) suspect = $0 }')
}

# chosen NAME: whether ONLY lets this test run.
chosen() {
    [[ $1 =~ ${ONLY-} ]] && echo "$1" >>"$RESULTS.chosen"
}

# [limit=SECONDS] check NAME COMMAND...
# One test, which passes if COMMAND, a program or a shell function, succeeds within the limit. Its output
# is shown only if it fails, and what it leaves running is killed. It runs with `set -e`, and also fails
# with any command whose status the shell would drop: in `$(...)`, in `<(...)` or in a background function.
check() {
    chosen "$1" || return 0
    setup "$@"
}

# [limit=SECONDS] setup NAME COMMAND...
# A check that later ones build on, so ONLY never leaves it out.
setup() {
    local check_name=$1 check_status=0 check_start=$SECONDS check_variables
    shift
    # A new shell gets our variables and functions: a subshell would ignore `set -e` in `check ... || exit`.
    mapfile -t check_variables < <(compgen -v | grep -v -x -E \
        'BASH.*|E?UID|PPID|SHELLOPTS|FUNCNAME|GROUPS|DIRSTACK|PIPESTATUS|S?RANDOM|SECONDS|EPOCH.*|LINENO|_|limit')
    {
        declare -p "${check_variables[@]}" 2>/dev/null
        declare -f
        cat <<'START'
unset -f command_not_found_handle
unset ONLY
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "status $? from: $BASH_COMMAND" >>"${suite_errors:-$suite_files/errors}"' ERR
"$@"
START
    } >"$suite_files/test"
    : >"$suite_files/errors"
    timeout --verbose -k 2 "${limit:-60}" bash "$suite_files/test" "$@" </dev/null >"$suite_files/log" 2>&1 &
    suite_group=$!
    wait "$suite_group" 2>/dev/null || check_status=$?
    kill -KILL -- "-$suite_group" 2>/dev/null
    suite_group=
    if ((check_status == 0)) && [ ! -s "$suite_files/errors" ]; then
        record ok "$check_name" "$((SECONDS - check_start)) s"
    else
        { tail -n 200 "$suite_files/log"; head -n 3 "$suite_files/errors"; } | sed 's/^/    /'
        record FAILED "$check_name" "status $((check_status ? check_status : 1))"
        return 1
    fi
}

# in_full check NAME COMMAND...
# A test that only `make test-full` has time for.
in_full() {
    [ "$DEPTH" != full ] || "$@"
}

# skip NAME REASON
# A test that cannot run here. With CI=true that is a failure.
skip() {
    if [ "${CI:-}" = true ]; then record FAILED "$1" "$2"; else record skipped "$1" "$2"; fi
}

# needs NAME TOOL...
# Skips NAME, and fails, unless every TOOL is there.
needs() {
    local name=$1 tool
    for tool in "${@:2}"; do
        command -v "$tool" >/dev/null || { skip "$name" "$tool is not installed"; return 1; }
    done
}

# The modes of `in_modes`, as "PROGRESS WAIT TRANSPORT". A core is named, so that a real poller runs.
modes() {
    local dedicated
    dedicated=dedicated:$(sed -n 's/^Cpus_allowed_list:.*[^0-9]\([0-9]*\)$/\1/p' /proc/self/status)
    if [ "$DEPTH" = full ]; then
        printf '%s\n' {interrupt,"$dedicated",manual}\ {adaptive,poll,sleep}\ {auto,tcp}
    else
        printf '%s\n' "interrupt adaptive "{auto,tcp} "$dedicated poll auto" "manual sleep auto"
    fi
}

# in_modes check NAME COMMAND...
# The test in the default mode and in three that have every other value, or for test-full in every combination.
in_modes() {
    local mode_progress mode_wait mode_transport
    while read -r -u 9 mode_progress mode_wait mode_transport; do
        HEADWAY_PROGRESS=$mode_progress HEADWAY_WAIT=$mode_wait HEADWAY_TRANSPORT=$mode_transport \
            "$1" "$2 [$mode_progress $mode_wait $mode_transport]" "${@:3}" 9<&-
    done 9< <(modes)
}

# For `ends`: any status from 1 to 99, so neither a panic, a time-out, a missing program nor a signal.
# shellcheck disable=SC2034
ERROR_STATUS='[1-9]?([0-9])'

# ends STATUS PATTERN COMMAND...
# For use in a check: COMMAND exits with STATUS (a glob), and its output, kept in $output, matches PATTERN.
ends() {
    local status
    # Before `||`, a function would go on past its own failures.
    set +e
    suite_errors=/dev/null
    output=$(set -e; "${@:3}" 2>&1)
    # shellcheck disable=SC2034 # the trap reads it
    status=$? suite_errors=
    set -e
    printf '%s\n(status %s)\n' "$output" "$status"
    # shellcheck disable=SC2053
    [[ $status == $1 && $output =~ $2 ]]
}

# page FILE
# For use in a check: runs the `sh` examples of a page of the manual, in the current directory.
page() {
    local examples
    # shellcheck disable=SC2016
    examples=$(sed -n '/^```sh$/,/^```$/{/^```/!p}' "$1")
    [ -n "$examples" ]
    bash -eux -o pipefail -c "$examples"
}
