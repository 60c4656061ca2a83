# shellcheck shell=bash disable=SC2016,SC2154
# What the parts share. The device's own counters are the proof that verbs carried the traffic.

# counted NAME: one of the test card's counts, over all processes that have ended.
counted() {
    awk -v RS=' |\n' -F = -v name="$1" '$1 == name { sum += $2 } END { print sum + 0 }' "$TEST_CARD_DIR/counts"
}

# counts_at_least NUMBER NAME COMMAND...: COMMAND succeeds, and adds that much to the count.
counts_at_least() {
    local before
    before=$(counted "$2")
    "${@:3}"
    (($(counted "$2") - before >= $1))
}

# packets: how many the test card, or else all soft-RoCE devices, have received.
packets() {
    local counter count total=0
    [ -z "${TEST_CARD_DIR-}" ] || { counted packets; return; }
    # The kernel keeps a reading for 10 ms.
    sleep 0.02
    for counter in /sys/class/infiniband/*/ports/1/hw_counters/rcvd_pkts; do
        read -r count <"$counter"
        total=$((total + count))
    done
    echo "$total"
}

# carries PACKETS COMMAND...: COMMAND succeeds, and the devices receive at least PACKETS meanwhile.
carries() {
    local before after
    before=$(packets)
    "${@:2}"
    after=$(packets)
    echo "the devices received $((after - before)) packets, and at least $1 were expected"
    ((after - before >= $1))
}

# with_locked_memory KIB COMMAND...: runs it under that limit, if one is given.
with_locked_memory() {
    local limited=()
    [ -z "$1" ] || limited=(prlimit --memlock=$(($1 * 1024)))
    # Root may lock any amount.
    [[ -z $1 || $EUID != 0 ]] || limited+=(setpriv --bounding-set -ipc_lock)
    "${limited[@]}" "${@:2}"
}

# says STATUS PATTERN COMMAND...: COMMAND exits with STATUS, and exactly one line of its output matches.
says() {
    ends "$1" '' "${@:3}"
    [ "$(grep -c -E "$2" <<<"$output")" = 1 ]
}

# loses REASON COMMAND [LAUNCHER-ARGUMENT...]: after COMMAND, rank 0's operations with rank 1 fail for REASON.
loses() {
    # Rank 1 lingers as far as the launcher can tell, so that rank 0 must notice by itself.
    says 42 "$1" mpiexec -n 1 "${@:3}" "$built/loss" "$2" : -n 1 sh -c '"$@"; sleep 100' sh "$built/loss" "$2"
}
