# shellcheck shell=bash disable=SC2154
# The Rust tests that need a device.

# Under emulation they take long, so `make test` has them only on the test card.
[[ -n ${TEST_CARD_DIR-} || $DEPTH == full ]] || return 0

limit=300 check "what is particular to verbs" carries 1000 "$built/headway_transport" --ignored --test-threads 1 verbs::
# Its 12 MiB of transfers are 3,000 packets, and one of them is longer than soft-RoCE's longest message.
limit=300 check "the transport suite" carries 3000 "$built/suite" --ignored --test-threads 1 verbs::
check "the choice between verbs and tcp waits for no launcher" carries 2 "$built/suite" launcher::
