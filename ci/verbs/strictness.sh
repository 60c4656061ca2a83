# shellcheck shell=bash disable=SC2154
# The test card catches what it claims to.

catches() {
    local rule status complaint
    ulimit -c 0
    "$built/rules"
    while read -r rule status complaint; do
        ends "$status" "$complaint" "$built/rules" "$rule"
    done
}
broken_rules() {
    catches <<'RULES'
state 134 goes from state 0 to 2
attributes 134 entered with the attributes
early 134 not ready to send
local-key 134 not registered under the local key
local-bounds 134 not registered under the local key
local-access 134 may not write
inline 134 1 bytes are sent inline, and 0 were granted
unsignalled 134 send queue of 4 overflows
receives 134 receive queue overflows
teardown 134 destroyed before its queue pairs
remote-key 1 remote access error
remote-bounds 1 remote access error
remote-access 1 remote access error
not-ready 1 receiver not ready
lid 1 retries exceeded
sequence 1 retries exceeded
RULES
}
check "it refuses each broken rule" broken_rules

stale_registrations() { printf '%s 134 stale registration\n' remapped discarded | catches; }
if "$built/rules" && tail -n 1 "$TEST_CARD_DIR/counts" | grep -q ' unwatched=0 '; then
    check "it catches a stale registration" stale_registrations
else
    skip "it catches a stale registration" "that needs root and io_uring"
fi
