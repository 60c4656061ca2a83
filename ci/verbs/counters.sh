# shellcheck shell=bash
# Proof from the device's own counters that verbs carried the traffic.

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
