# shellcheck shell=bash disable=SC2154
# Lost packets, cut links and ports that are down. It runs as root in the guest.

export HEADWAY_TRANSPORT=verbs

# refuses PATTERN: a job does not start, and gives the cause and the cure.
refuses() { ends "$ERROR_STATUS" "$1" mpiexec -n 2 "$built/large_buffers"; }
HEADWAY_VERBS_GID=7 check "a wrong GID" refuses 'no GID 7; unset HEADWAY_VERBS_GID .*GID 1 \(198.51.100.1'

# Hydra takes its own host under two addresses for two hosts.
two_hosts() {
    env -u HEADWAY_TRANSPORT mpiexec.hydra -launcher fork -localhost 127.0.0.1 -hosts 127.0.0.2:2,127.0.0.3:1 -n 3 \
        "$built/large_buffers" 100000
}
default_between_hosts() {
    carries 2000 two_hosts 2>"$SCRATCH/said"
    ! grep . "$SCRATCH/said"
}
falls_back() {
    local before
    before=$(packets)
    says 0 'using tcp, not verbs: rxe0 port 1 is not active.*bring its network interface up' two_hosts
    (($(packets) == before))
}
needs "two hosts" mpiexec.hydra && check "verbs is the default between hosts" default_between_hosts
ip link set dummy0 down
check "a port that is down" refuses 'rxe0 port 1 is not active.*bring its network interface up'
needs "falling back" mpiexec.hydra && in_full check "a job that falls back to tcp says why, once" falls_back
rdma link delete rxe0
check "no device" refuses 'no RDMA device.*HEADWAY_TRANSPORT=tcp'

# Packets between two queue pairs of one device never reach its interface, so each rank gets a device.
ip link add left type veth peer name right
for side in left:1 right:2; do
    echo 1 >"/proc/sys/net/ipv4/conf/${side%:*}/accept_local"
    ip address add "203.0.113.${side#*:}/24" dev "${side%:*}"
    ip link set "${side%:*}" mtu 9000 up
    rdma link add "rxe_${side%:*}" type rxe netdev "${side%:*}"
done
export HEADWAY_VERBS_DEVICE=rxe_right
on_left=(-env HEADWAY_VERBS_DEVICE rxe_left)

# drop SHARE: both sides lose that share of their packets.
drop() {
    tc qdisc replace dev left root netem loss "$1" limit 100000
    tc qdisc replace dev right root netem loss "$1" limit 100000
}
packet_loss() {
    drop 1%
    carries 3000 mpiexec -n 1 "${on_left[@]}" "$built/large_buffers" 100000 : -n 1 "$built/large_buffers" 100000
    tc -s qdisc show | grep -A 1 netem | grep 'dropped [1-9]'
}
limit=120 in_full check "1% of packets lost" packet_loss

cut_link() {
    drop 0%
    loses 'does not answer on rxe_left' 'tc qdisc replace dev left root netem loss 100%' "${on_left[@]}"
}
HEADWAY_VERBS_TIMEOUT=1 in_full check "a cut link" cut_link
