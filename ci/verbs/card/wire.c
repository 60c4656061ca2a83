/* Send queues: posting requests, and carrying them out at the peer. */
#include "card.h"

#include <sched.h>
#include <sys/uio.h>

/* What can become of a request, besides the statuses of a completion. */
enum { SILENCE = -1, NOT_READY = -2, CONTENDED = -3 };

static bool is_send(enum ibv_wr_opcode code) { return code == IBV_WR_SEND || code == IBV_WR_SEND_WITH_IMM; }
static bool is_atomic(enum ibv_wr_opcode code) { return code == IBV_WR_ATOMIC_FETCH_AND_ADD || code == IBV_WR_ATOMIC_CMP_AND_SWP; }
static bool fetches(enum ibv_wr_opcode code) { return code == IBV_WR_RDMA_READ || is_atomic(code); }

static const struct key *local_key(struct node *node, struct pair *pair, struct request *request) {
    struct ibv_sge part = request->part;
    const struct key *key = find_key(node->shared, part.lkey, pair->state->domain, part.addr, part.length);
    RULE(key && !(part.lkey & 1), "%u bytes at %#lx are not registered under the local key %#x", part.length, part.addr, part.lkey);
    RULE(key->access & IBV_ACCESS_LOCAL_WRITE || !fetches(request->wr.opcode), "the card may not write a request's buffer");
    return key;
}

/* Whether the switches take a packet of `bytes` from one port to the other. */
static bool is_routed(struct shared *from, const struct ibv_ah_attr *route, struct shared *to, uint32_t bytes) {
    const struct quirks *here = &from->quirks, *there = &to->quirks;
    if (!is_up(from) || !is_up(to) || here->fabric != there->fabric || here->roce != there->roce) return false;
    if (bytes > here->carries || bytes > there->carries) return false;
    union ibv_gid first = gid_of(to, 0), last = gid_of(to, gid_count(to) - 1);
    const union ibv_gid *named = &route->grh.dgid;
    if (route->is_global && memcmp(named, &first, sizeof first) && memcmp(named, &last, sizeof last)) return false;
    if (here->subnet == there->subnet) return here->roce || route->dlid == there->lid;
    return route->is_global && route->grh.hop_limit > 1 && (here->roce || route->dlid == router_of(to));
}

static bool accepts(const struct pair_state *far, const struct pair *pair) {
    uint16_t ours = pair->state->pkey;
    bool is_partner = ours & 0x7fff && !((ours ^ far->pkey) & 0x7fff) && (ours | far->pkey) & 0x8000;
    bool is_ready = far->state == IBV_QPS_RTR || far->state == IBV_QPS_RTS;
    return is_ready && is_partner && far->peer == pair->ibv.qp_num && far->next_packet == pair->attr.sq_psn;
}

/* A bad request ends the queue pair at both ends. */
static int reject(struct shared *peer, struct pair_state *far, enum ibv_wc_status status) {
    far->state = IBV_QPS_ERR;
    far->fault = 1 + (status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
    peer->faults = 1;
    ring(peer);
    return status;
}

static int deliver(struct node *node, struct pair *pair, struct pair_state *far, struct request *request, char *bytes) {
    struct shared *peer = pair->peer;
    uint32_t length = request->part.length;
    if (peer->filled == peer->posted) return NOT_READY;
    uint64_t place = peer->filled % peer->capacity;
    struct arrival *arrival = &peer->arrivals[place];
    if (length > arrival->room) return reject(peer, far, IBV_WC_REM_INV_REQ_ERR);
    memcpy(length > SHORT ? peer->long_arrivals[place] : arrival->bytes, bytes, length);
    arrival->pair = far - peer->pairs, arrival->length = length, arrival->due = lateness(node, peer);
    arrival->immediate = request->wr.imm_data, arrival->flags = request->wr.opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM;
    peer->filled++;
    return IBV_WC_SUCCESS;
}

static bool copy(struct shared *peer, bool writes, void *local, uint64_t remote, size_t length) {
    struct iovec here = {local, length}, there = {(void *)remote, length};
    return (writes ? process_vm_writev : process_vm_readv)(peer->pid, &here, 1, &there, 1, 0) == (ssize_t)length;
}

static bool move(struct node *node, struct shared *peer, bool writes, char *local, uint64_t remote, size_t length) {
    if (!node->shared->quirks.shuffle && !peer->quirks.shuffle) return copy(peer, writes, local, remote, length);
    for (size_t left = length, piece; left; left -= piece) {
        piece = left > 8 && left == length ? 8 : left < length / 4 + 64 ? left : length / 4 + 64;
        if (!copy(peer, writes, local + left - piece, remote + left - piece, piece)) return false;
        /* Whoever trusts the last bytes gets a chance to be wrong. */
        if (left == length) sched_yield();
    }
    return true;
}

/* An atomic is atomic against those of other cards, which wait at the gate, and not against a processor's. */
static bool change(struct shared *peer, const struct ibv_send_wr *wr, char *former) {
    uint64_t old, address = wr->wr.atomic.remote_addr;
    if (!copy(peer, false, &old, address, 8)) return false;
    memcpy(former, &old, 8);
    bool adds = wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
    uint64_t new = adds ? old + wr->wr.atomic.compare_add : old == wr->wr.atomic.compare_add ? wr->wr.atomic.swap : old;
    return copy(peer, true, &new, address, 8);
}

static int access_memory(struct node *node, struct pair *pair, struct pair_state *far, struct request *request, char *bytes) {
    struct shared *peer = pair->peer;
    struct ibv_send_wr *wr = &request->wr;
    bool atomic = is_atomic(wr->opcode), writes = wr->opcode == IBV_WR_RDMA_WRITE;
    uint32_t right = atomic ? IBV_ACCESS_REMOTE_ATOMIC : writes ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
    uint32_t length = request->part.length, name = atomic ? wr->wr.atomic.rkey : wr->wr.rdma.rkey;
    uint64_t address = atomic ? wr->wr.atomic.remote_addr : wr->wr.rdma.remote_addr;
    RULE(writes || (pair->attr.max_rd_atomic && pair->attr.max_rd_atomic <= far->reads), "more reads are allowed than the peer serves");
    if (!(far->access & right) || (atomic && address % 8)) return reject(peer, far, IBV_WC_REM_INV_REQ_ERR);
    if (!length) return IBV_WC_SUCCESS;
    const struct key *key = find_key(peer, name, far->domain, address, length);
    if (!key || !(name & 1) || !(key->access & right)) return reject(peer, far, IBV_WC_REM_ACCESS_ERR);
    check_fresh(peer, key, address, length);
    if (atomic ? change(peer, wr, bytes) : move(node, peer, writes, bytes, address, length)) return IBV_WC_SUCCESS;
    RULE(errno != EPERM, "process_vm_readv is forbidden here");
    return errno == ESRCH ? SILENCE : reject(peer, far, IBV_WC_REM_ACCESS_ERR);
}

/* Takes a peer's gate, unless its holder seems to be stopped. */
static bool enter(pthread_mutex_t *gate) {
    int result = pthread_mutex_trylock(gate);
    if (result == EBUSY) {
        uint64_t until = now() + 2000000;
        result = pthread_mutex_clocklock(gate, CLOCK_MONOTONIC, &(struct timespec){until / 1000000000, until % 1000000000});
    }
    return !result || (result == EOWNERDEAD && !pthread_mutex_consistent(gate));
}

static int execute(struct node *node, struct pair *pair, struct request *request) {
    if (request->wr.opcode == IBV_WR_BIND_MW) {
        HOLD(gate, &node->shared->gate);
        struct key *key = &node->shared->keys[request->binding.key >> 8];
        if (key->key) *key = request->binding;
        return IBV_WC_SUCCESS;
    }
    struct shared *peer = pair->peer;
    uint32_t length = request->part.length, mtu = pair->state->mtu, packets = length ? (length - 1) / mtu + 1 : 1;
    bool sends = is_send(request->wr.opcode);
    char *bytes = request->bytes;
    if (length && !(request->wr.send_flags & IBV_SEND_INLINE)) {
        const struct key *key = local_key(node, pair, request);
        /* A short send is spared the system calls, so that tests can count the library's. */
        if (!sends || length > 1024) check_fresh(node->shared, key, request->part.addr, length);
        bytes = (char *)request->part.addr;
    }
    if (!peer || !is_routed(node->shared, &pair->attr.ah_attr, peer, length < mtu ? length : mtu)) return SILENCE;
    if (!enter(&peer->gate)) return CONTENDED;
    struct pair_state *far = &peer->pairs[pair->state->peer % PAIRS];
    int outcome = SILENCE;
    if (accepts(far, pair)) {
        RULE(far->mtu == mtu, "the ends of a connection have different MTUs");
        outcome = (sends ? deliver : access_memory)(node, pair, far, request, bytes);
    }
    if (outcome == IBV_WC_SUCCESS) far->next_packet = pair->attr.sq_psn = (pair->attr.sq_psn + packets) % (1 << 24);
    pthread_mutex_unlock(&peer->gate);
    if (outcome != IBV_WC_SUCCESS) return outcome;
    counts.packets += packets;
    if (sends && peer->armed) ring(peer);
    return outcome;
}

static struct request *request_at(struct pair *pair, uint64_t number) { return &pair->requests[number % pair->cap.max_send_wr]; }

static void finish(struct node *node, struct pair *pair, enum ibv_wc_status status) {
    struct ibv_send_wr *wr = &request_at(pair, pair->completed++)->wr;
    if (!status && !(wr->send_flags & IBV_SEND_SIGNALED)) return;
    enum ibv_wc_opcode kind = is_send(wr->opcode) ? IBV_WC_SEND : wr->opcode == IBV_WR_RDMA_WRITE ? IBV_WC_RDMA_WRITE
        : wr->opcode == IBV_WR_RDMA_READ ? IBV_WC_RDMA_READ : wr->opcode == IBV_WR_BIND_MW ? IBV_WC_BIND_MW
        : wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD;
    counts.send_completions++;
    complete(node, pair->ibv.send_cq, (struct ibv_wc){.wr_id = wr->wr_id, .status = status, .opcode = kind, .qp_num = pair->ibv.qp_num},
             pair->completed);
}

/* Each request of a failed pair completes, signalled or not, and even if it has arrived. */
void flush(struct node *node, struct pair *pair) {
    while (pair->completed < pair->posted) finish(node, pair, IBV_WC_WR_FLUSH_ERR);
    pair->executed = pair->posted;
}

/* Has a request that did not get through tried again, or gives the status that it fails with. */
static int retry(struct pair *pair, struct request *request, int outcome) {
    uint64_t time = now(), patience = (pair->attr.retry_cnt + 1ull) * 4096 << pair->attr.timeout;
    counts.not_ready += outcome == NOT_READY;
    if (outcome == NOT_READY && pair->attr.rnr_retry < 7) return IBV_WC_RNR_RETRY_EXC_ERR;
    request->silent_since = outcome == SILENCE ? request->silent_since ?: time : 0;
    if (outcome == SILENCE && pair->attr.timeout && time - request->silent_since >= patience) {
        counts.unanswered++;
        return IBV_WC_RETRY_EXC_ERR;
    }
    request->pause = request->pause < 4000000 ? 2 * request->pause + 20000 : request->pause;
    request->due = time + request->pause;
    return outcome;
}

static bool is_due(struct request *request) { return !request->due || request->due <= now(); }

/* Does what is due, and tells when more will be. */
static uint64_t run(struct node *node, struct pair *pair) {
    while (pair->executed < pair->posted && is_due(request_at(pair, pair->executed))) {
        struct request *request = request_at(pair, pair->executed);
        int outcome = pair->state->state == IBV_QPS_ERR ? IBV_WC_WR_FLUSH_ERR : execute(node, pair, request);
        if (outcome < 0 && (outcome = retry(pair, request, outcome)) < 0) break;
        if (outcome == IBV_WC_SUCCESS) {
            request->due = lateness(node, node->shared), pair->executed++;
            continue;
        }
        while (pair->completed < pair->executed) finish(node, pair, IBV_WC_SUCCESS);
        finish(node, pair, outcome);
        flush(node, pair);
        fail_pair(node, pair);
    }
    while (pair->completed < pair->executed && is_due(request_at(pair, pair->completed))) finish(node, pair, IBV_WC_SUCCESS);
    uint64_t starts = pair->executed < pair->posted ? request_at(pair, pair->executed)->due : NEVER;
    uint64_t ends = pair->completed < pair->executed ? request_at(pair, pair->completed)->due : NEVER;
    return starts < ends ? starts : ends;
}

uint64_t run_busy_pairs(struct node *node) {
    uint64_t first = NEVER;
    for (struct pair **link = &node->busy, *pair; (pair = *link);) {
        uint64_t next = run(node, pair);
        if (next < first) first = next;
        if ((pair->is_busy = next != NEVER)) link = &pair->next_busy;
        else *link = pair->next_busy;
    }
    return first;
}

static struct request *enqueue(struct node *node, struct pair *pair, const struct ibv_send_wr *wr) {
    RULE(pair->state->state >= IBV_QPS_RTS, "a request is posted to a queue pair that is not ready to send");
    RULE(pair->posted - pair->freed < pair->cap.max_send_wr, "a send queue of %u overflows", pair->cap.max_send_wr);
    struct request *request = request_at(pair, pair->posted++);
    request->wr = *wr, request->part = (struct ibv_sge){0};
    request->due = lateness(node, node->shared), request->silent_since = request->pause = 0;
    return request;
}

static int start(struct node *node, struct pair *pair) {
    uint64_t next = run(node, pair);
    if (next != NEVER && !pair->is_busy) pair->is_busy = true, pair->next_busy = node->busy, node->busy = pair;
    wake_by(node, next);
    return 0;
}

int card_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
    (void)bad;
    struct node *node = node_of(qp->context);
    struct pair *pair = (struct pair *)qp;
    HOLD(held, &node->lock);
    for (counts.posts++; wr; wr = wr->next) {
        struct request *request = enqueue(node, pair, wr);
        enum ibv_wr_opcode code = wr->opcode;
        RULE(is_send(code) || fetches(code) || code == IBV_WR_RDMA_WRITE, "this card has no operation %d", code);
        RULE(wr->num_sge == 0 || (wr->num_sge == 1 && wr->sg_list->length), "a request has %d parts, or an empty one", wr->num_sge);
        if (wr->num_sge) request->part = *wr->sg_list;
        uint32_t length = request->part.length;
        RULE(length <= node->shared->quirks.longest && (!is_send(code) || length <= LONGEST_SEND), "a message of %u bytes is too long", length);
        RULE(!is_atomic(code) || (length == 8 && !node->shared->quirks.no_atomics), "this card has no atomic of %u bytes", length);
        if (wr->send_flags & IBV_SEND_INLINE) {
            RULE(!fetches(code) && length <= pair->cap.max_inline_data, "%u bytes are sent inline, and %u were granted", length, pair->cap.max_inline_data);
            memcpy(request->bytes, (void *)request->part.addr, length);
            counts.inline_sends += is_send(code);
        } else if (length) {
            local_key(node, pair, request);
        }
        ++*(is_send(code) ? &counts.sends : is_atomic(code) ? &counts.atomics : fetches(code) ? &counts.reads : &counts.writes);
    }
    return start(node, pair);
}

int card_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind) {
    struct node *node = node_of(qp->context);
    HOLD(held, &node->lock);
    RULE(qp->pd == mw->pd, "a window is bound through another domain's queue pair");
    struct ibv_send_wr wr = {.wr_id = bind->wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = bind->send_flags};
    enqueue(node, (struct pair *)qp, &wr)->binding = prepare_binding(mw, &bind->bind_info);
    counts.binds++;
    return start(node, (struct pair *)qp);
}
