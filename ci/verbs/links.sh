# shellcheck shell=bash disable=SC2016,SC2154
# Links that the test card's ports can and cannot make, and what each costs.

export HEADWAY_SLEEP_TIMER=off HEADWAY_VERBS_TIMEOUT=0.05

# on_hosts QUIRKS...: a job with two ranks on a host for each port. Hydra takes each address of its own for a host.
on_hosts() {
    local quirks hosts=() groups=()
    for quirks in "$@"; do
        hosts+=("127.0.0.$((${#hosts[@]} + 2)):2")
        groups+=(: -n 2 -env TEST_CARD "lid=${#hosts[@]},$quirks" "$built/links")
    done
    mpiexec.hydra -launcher fork -localhost 127.0.0.1 -hosts "$(IFS=,; echo "${hosts[*]}")" "${groups[@]:1}"
}

# joins QUIRKS QUIRKS
joins() {
    ends 0 '^$' counts_at_least 8 writes on_hosts "$@"
}
# falls_back REASON QUIRKS QUIRKS: it does so for every link, with one line, and with verbs chosen the job fails.
falls_back() {
    local before
    before=$(counted inline_sends)
    says 0 "^headway: rank [01] on .*: using tcp, not verbs, to rank [23] on .*$1" on_hosts "${@:2}"
    [ "$(wc -l <<<"$output")" = 1 ]
    (($(counted inline_sends) == before))
    HEADWAY_TRANSPORT=verbs ends "[1-9]*" "verbs cannot be used with it: .*$1" on_hosts "${@:2}"
}
one_host_apart() {
    says 0 'using tcp, not verbs, to rank [45] ' counts_at_least 8 inline_sends on_hosts '' '' fabric=2
}
resolves_once() {
    local before
    before=$(counted unresolved)
    says 0 'using tcp, not verbs.*timed out' on_hosts roce roce,fabric=2
    (($(counted unresolved) - before <= 4))
}

if needs "several hosts" mpiexec.hydra; then
    check "ports agree on a partition" joins pkey=0x8001,pkey=0x0002,pkey=0x8003 pkey=0x8004,pkey=0x0002,pkey=0x0003
    check "routed InfiniBand" joins subnet=1 subnet=2
    check "one subnet with two floating LIDs" joins subnet=1 subnet=1
    in_full check "routed RoCE" joins roce,subnet=1 roce,subnet=2
    check "another fabric" falls_back 'does not reach fe80::[12] .*headway info' '' fabric=2
    check "each rank waits once for a silent RoCE port" resolves_once
    check "no common partition" falls_back 'partition keys .*0x8001.* in common' pkey=0x8001 pkey=0x8002
    check "a switch with a small MTU" falls_back 'does not reach' roce roce,carries=1024
    in_full check "one end has no queue pair left" falls_back 'cannot set up card0' '' pairs=0
    check "only the links to a host apart use tcp" one_host_apart
fi

export HEADWAY_TRANSPORT=verbs HEADWAY_VERBS_TIMEOUT=3
peers=$([ "$DEPTH" = full ] && echo 63 || echo 15)
# The cache of registrations opens a few when it is first used.
check "$peers links hold no descriptor" mpiexec -n $((peers + 1)) "$built/links" 6

# Its registrations would take all that may be locked, if that were not kept for the queue pairs.
within_the_limit() {
    local before
    before=$(counted refused_locks)
    HEADWAY_VERBS_REGISTER_FROM=16K with_locked_memory 1024 mpiexec -n $((peers + 1)) "$built/links"
    (($(counted refused_locks) == before))
}
check "$peers links fit 1 MiB of locked memory" within_the_limit

cut_link() { loses 'does not answer on card0' 'touch $TEST_CARD_DIR/cut' -env TEST_CARD cuttable; }
HEADWAY_VERBS_TIMEOUT=0.2 check "a cut link" cut_link
rm -f "$TEST_CARD_DIR/cut"
