# shellcheck shell=bash disable=SC2016,SC2154
# What the parts share. The device's own counters are the proof that verbs carried the traffic.

# packets: how many all soft-RoCE devices have received.
packets() {
    local counter count total=0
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
