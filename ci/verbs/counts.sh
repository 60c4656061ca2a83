# shellcheck shell=bash disable=SC2154
# What the test card counts, and what a small message costs on it.

export HEADWAY_TRANSPORT=verbs HEADWAY_PROGRESS=manual

# A rank that has slept in an earlier wait may have left the card armed, whose interrupts are system calls of the sender's.
HEADWAY_WAIT=poll check "a small message is one post and one completion, with no system call or allocation" \
    mpiexec -n 2 "$built/small_message" "$SCRATCH/turns"

# A program may poll its window for a put, so there the order must hold.
relaxed_where_safe() {
    counts_at_least 4 relaxed mpiexec -n 2 "$built/links"
    (($(counted writes) > 0 && $(counted relaxed_for_peers) == 0))
}
check "all registrations but windows ask for relaxed ordering" relaxed_where_safe

# instructions LIMIT: for MPI_Send, MPI_Irecv and MPI_Waitall, with the program's loops. Counting pauses inside the card.
instructions() {
    local each
    mpiexec -n 2 valgrind -q --tool=callgrind --callgrind-out-file="$SCRATCH/counts.%q{MPI_LOCALRANKID}" --instr-atstart=no \
        --collect-atstart=no --toggle-collect='card_*' "$built/small_message" "$SCRATCH/turns"
    each=$(($(sed -n 's/^totals: //p' "$SCRATCH/counts.0") / 3200))
    echo "sending and receiving take $each instructions a message"
    ((each > 100 && each <= $1))
}
# `make test` has a dev build.
budget=$([ "$PROFILE" = release ] && echo 1450 || echo 10500)
needs "instruction counts" valgrind && check "a small message takes at most $budget instructions" instructions "$budget"
