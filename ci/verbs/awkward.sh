# shellcheck shell=bash disable=SC2154
# The transport suite, C programs and the soak on the test card, as it acts like one awkward device after another.

export HEADWAY_TRANSPORT=verbs HEADWAY_SLEEP_TIMER=off

# Each is a name, the card's quirks, and the KiB that may be locked, if there is a limit.
devices=("all at once:inline=0,depth=16,completions=128,grudging,longest=100000,shuffle,late=30,flap=10:1024")
[ "$DEPTH" != full ] || devices+=(
    "an easy one::" "no inline room:inline=0:" "short queues:depth=8,completions=64,grudging:"
    "bytes out of order:shuffle,longest=100000:" "late completions:late=300:" "little lockable memory::1024"
    "a port that flaps:flap=20:" "RoCE with no windows or atomics:roce,no_windows,no_atomics:" "on-demand paging:odp:"
)

# programs RANKS NAME...
programs() {
    local name
    cd "$SCRATCH" || return
    for name in "${@:2}"; do
        echo "$name:"
        with_locked_memory "$lockable" mpiexec -n "$1" "$built/$name"
    done
}
soaks() {
    cd "$SCRATCH" || return
    carries 1000 with_locked_memory "$lockable" mpiexec -n "$1" "$built/soak" "$1" "$2"
}

for device in "${devices[@]}"; do
    IFS=: read -r name TEST_CARD lockable <<<"$device"
    export TEST_CARD
    # The suite's ranks are threads, which would share one limit.
    check "the transport suite [$name]" carries 3000 "$built/suite" --ignored verbs::
    check "messages, windows and partitions [$name]" carries 3000 programs 3 messages large_buffers windows partitioned
    check "the soak on 3 ranks [$name]" soaks 3 0
    limit=200 in_full check "the transport suite on 64 ranks [$name]" carries 4000 "$built/suite" --ignored sixty_four
    limit=300 in_full check "the soak on 64 ranks [$name]" soaks 64 0
done
pages_on_demand() {
    local before
    before=$(counted registrations)
    mpiexec -n 3 "$built/reuse"
    # Each rank's two sets of slots, its window, and the address space twice.
    (($(counted registrations) - before == 3 * 5))
}
TEST_CARD=odp check "with on-demand paging no buffer is registered" pages_on_demand
TEST_CARD=late=30,shuffle in_full check "reused buffers on 64 ranks" mpiexec -n 64 "$built/reuse"
TEST_CARD='' check "the transport suite on 64 ranks" carries 4000 "$built/suite" --ignored sixty_four
