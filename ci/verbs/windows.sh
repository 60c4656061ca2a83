# shellcheck shell=bash disable=SC2154
# Windows over verbs.

export HEADWAY_TRANSPORT=verbs HEADWAY_SLEEP_TIMER=off
devices=(/sys/class/infiniband/"${HEADWAY_VERBS_DEVICE:-}"*)

check "puts, gets and atomics bring the target no frame" mpiexec -n 2 "$built/on_card" "${devices[0]}/ports/1/hw_counters"
if [ "$DEPTH" = full ]; then
    check "errors of windows" carries 100 mpiexec -n 2 "$built/window_errors"
    limit=400 check "every operation on windows" carries 3000 mpiexec -n 3 "$built/windows"
fi
