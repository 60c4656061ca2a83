# shellcheck shell=bash disable=SC2016,SC2154
# Programs of the other suites, on a test card that is late and has short queues. Only `make test-full` has the time.
[ "$DEPTH" = full ] || return 0

export HEADWAY_TRANSPORT=verbs HEADWAY_NAME_DIR=$SCRATCH/names TEST_CARD=late=50,shuffle,depth=16,inline=0
sources=("$PWD"/abi/tests/{dynamic/*,engine/bereaved}.c)
# The others have one rank, or need shared memory or little memory.
for name in assertions bad_messages buffered collective_{forms,operations,unattended} communicators datatype_messages files \
    medium_messages sessions threads topologies; do
    sources+=("$PWD/abi/tests/c/$name.c")
done
two_hosts=$PWD/ci/tcp/two-hosts
cd "$SCRATCH" || return
for source in "${sources[@]}"; do
    name=$(basename "$source" .c)
    setup "$name builds" mpicc -O1 -Wall -Werror -pthread "$source" -o "$name" -lm || continue
    ranks=$(sed -n '1,/\*\//s/.*ranks:[0-9 ]* \([0-9][0-9]*\).*/\1/p' "$source")
    [ -z "$ranks" ] || HEADWAY_SLEEP_TIMER=off check "$name" carries 10 mpiexec -n "$ranks" "./$name"
done

two_jobs() {
    mpiexec -n 2 ./two_jobs server 3 &
    mpiexec -n 3 ./two_jobs client 3
    wait $!
}
client_dies() {
    mpiexec -n 2 ./two_jobs survivor &
    ends 137 '' ./two_jobs dying-client
    ./two_jobs client
    wait $!
}
check "one job connects to itself" carries 10 mpiexec -n 3 ./one_job
check "spawn" carries 10 mpiexec -n 2 ./spawn
check "two jobs" carries 10 two_jobs
check "a dead client costs one error" client_dies
check "a crowd of clients is served" carries 10 ./waiting crowd 50

check "every collective names a rank that has died" ends 42 '' \
    mpiexec -n 7 sh -c './bereaved 0 5; status=$?; [ $status != 137 ] || sleep 60; exit $status'

# Limited members of a partition do not reach each other. On each host, Hydra's one rank starts a job of its own.
jobs_fall_back() {
    HEADWAY_TRANSPORT=auto TEST_CARD=pkey=1 says 0 'using tcp, not verbs, to rank . of another job' \
        "$two_hosts" 4 1 bash -c 'role=$([ "$PMI_RANK" = 0 ] && echo server || echo client)
            unset "${!PMI_@}"
            mpiexec -n 2 ./two_jobs "$role" 3'
}
needs "two hosts" ip unshare mpiexec.hydra || return 0
unshare --net --mount true 2>/dev/null || { skip "two hosts" "making network namespaces needs root"; return 0; }
check "two jobs fall back to tcp" jobs_fall_back
