# shellcheck shell=bash disable=SC2154
# One build serves hosts with and without libibverbs, and crates outside this repository.

loaded_when_needed() {
    ends 0 '' env LD_DEBUG=files mpiexec -n 2 "$built/links" >/dev/null
    [[ $output == *libmpi_abi* && $output != *libibverbs* ]]
    ends 0 'libibverbs.so.1.*dynamically loaded' env LD_DEBUG=files HEADWAY_TRANSPORT=verbs mpiexec -n 2 "$built/links" >/dev/null
}
check "libibverbs is loaded only to look for a card" loaded_when_needed

without_the_library() {
    mkdir "$SCRATCH/hidden"
    : >"$SCRATCH/hidden/libibverbs.so.1"
    export LD_LIBRARY_PATH=$SCRATCH/hidden
    mpiexec.hydra -launcher fork -localhost 127.0.0.1 -hosts 127.0.0.2,127.0.0.3 -n 2 "$built/links"
    HEADWAY_TRANSPORT=verbs ends "$ERROR_STATUS" 'install libibverbs' mpiexec -n 2 "$built/links"
}
needs "two hosts" mpiexec.hydra && check "without it, hosts use tcp" without_the_library

# outside ARGUMENT...: runs cargo in a workspace of its own, which depends on headway-mpi and has no [patch].
outside() {
    local crate=$SCRATCH/outside
    mkdir -p "$crate/src"
    cp examples/ring.rs "$crate/src/main.rs"
    cp Cargo.lock "$crate"
    printf '%s\n' '[package]' 'name = "outside"' 'edition = "2024"' '[workspace]' '[dependencies]' \
        "headway-mpi = { path = '$PWD/api', features = ['verbs'] }" >"$crate/Cargo.toml"
    CARGO_TARGET_DIR=$built/../outside cargo "$1" --offline --quiet --manifest-path "$crate/Cargo.toml" "${@:2}"
}
needs_no_c_library() {
    ends 0 headway-transport outside tree --edges normal,build
    [[ ! $output =~ bindgen|rdma-sys|pkg-config ]]
}
check "a crate outside needs neither libclang nor rdma-core" needs_no_c_library
runs_outside() {
    outside build
    HEADWAY_TRANSPORT=verbs carries 3 mpiexec -n 3 "$built/../outside/debug/outside"
}
limit=900 in_full check "it builds, and runs on verbs" runs_outside

# Other versions of the headers have other members.
generated=transport/src/verbs/ibv/sys/generated.rs
is_current() { transport/bindings/generate | diff "$generated" -; }
if grep -q -F "libibverbs $(pkg-config --modversion libibverbs)." $generated; then
    limit=600 in_full check "the bindings are what rdma-sys gives" is_current
else
    in_full skip "the bindings are what rdma-sys gives" "they come from another version of libibverbs-dev"
fi
