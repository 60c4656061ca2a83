# shellcheck shell=bash disable=SC2154
# What a small message costs on the test card.

export HEADWAY_TRANSPORT=verbs HEADWAY_PROGRESS=manual

check "a small message is one post and one completion, with no system call or allocation" \
    mpiexec -n 2 "$built/small_message" "$SCRATCH/turns"

# instructions LIMIT: for MPI_Send, MPI_Irecv and MPI_Waitall together. Counting pauses inside the card.
instructions() {
    local each
    mpiexec -n 2 valgrind -q --tool=callgrind --callgrind-out-file="$SCRATCH/counts.%q{MPI_LOCALRANKID}" --instr-atstart=no \
        --toggle-collect={PMPI_{Send,Irecv,Waitall},'card_*'} "$built/small_message" "$SCRATCH/turns"
    each=$(($(sed -n 's/^totals: //p' "$SCRATCH/counts.0") / 3200))
    echo "sending and receiving take $each instructions a message"
    ((each > 100 && each <= $1))
}
# `make test` has a dev build.
budget=$([ "$PROFILE" = release ] && echo 1000 || echo 1250)
needs "instruction counts" valgrind && check "and at most $budget instructions" instructions "$budget"
