# shellcheck shell=bash disable=SC2016,SC2154
# Whole jobs over verbs.

# With no timer to hide it, a lost wake-up is a hang.
export HEADWAY_TRANSPORT=verbs HEADWAY_SLEEP_TIMER=off

check "large messages on 2 ranks, one past the device's limit" carries 6000 mpiexec -n 2 "$built/large_buffers"
check "reused buffers are registered once, and never stale" carries 500 mpiexec -n 2 "$built/reuse"
HEADWAY_VERBS_CACHE=0 HEADWAY_VERBS_ON_DEMAND=off HEADWAY_VERBS_REGISTER_FROM=16K \
    in_full check "... or for each message, with no cache" carries 500 mpiexec -n 3 "$built/reuse" each

traced() {
    carries 3000 mpiexec --trace "$SCRATCH/trace" -n 3 "$built/large_buffers" 100000
    says 0 '^Unmatched messages: none' headway trace "$SCRATCH/trace"
}
HEADWAY_WAIT=sleep HEADWAY_PROGRESS=manual HEADWAY_VERBS_REGISTER_FROM=16K in_full check "a traced job of 3 sleeping ranks" traced

# The test card has no counts of ranks that abort.
in_full check "the example of strong progress aborts" carries "$([ -n "${TEST_CARD_DIR-}" ] && echo 0 || echo 2000)" \
    ends 154 'rank 2 .*666' mpiexec -n 3 "$built/strong_progress"
limit=200 in_full check "operations finish unattended, and sends are cancelled" \
    carries 3000 mpiexec -n 2 "$built/unattended" "$SCRATCH/flags"
HEADWAY_UNMATCHED_LIMIT=1M in_full check "a flood is bounded" carries 500 mpiexec -n 2 "$built/footprint" flood 1 4000
core=$(sed -n 's/^Cpus_allowed_list:.*[^0-9]\([0-9]*\)$/\1/p' /proc/self/status)
HEADWAY_PROGRESS=dedicated:$core HEADWAY_WAIT=sleep in_full check "a dedicated core" carries 10 mpiexec -n 2 "$built/requests"
limit=300 in_full check "every kind of send and receive" carries 1000 mpiexec -n 2 "$built/messages"

little_locked_memory() {
    says 0 'locked memory: 256 KiB.*ulimit -l' with_locked_memory 256 headway info
    HEADWAY_VERBS_REGISTER_FROM=16K carries 2000 with_locked_memory 256 mpiexec -n 2 "$built/large_buffers" 500000
}
in_full check "little locked memory" little_locked_memory

# It is the timer that looks for dead peers. On a slow machine the card might give up first, with another reason.
HEADWAY_SLEEP_TIMER=on HEADWAY_VERBS_TIMEOUT=30 check "a killed peer" loses 'probably died' 'kill -KILL $PEER'

in_full check "headway bench" carries 500 headway bench latency,rate,bandwidth --sizes 8,1M --time 1
