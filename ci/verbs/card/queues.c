/* Completion queues, the shared receive queue, and the states of queue pairs. They lock as much memory as mlx5's. */
#include "card.h"

struct channel {
    struct ibv_comp_channel ibv;
    int writer;
};

static size_t queue_memory(size_t entries, size_t each) {
    size_t bytes = getpagesize();
    while (bytes < entries * each) bytes *= 2;
    return bytes;
}

static uint32_t granted(struct node *node, uint32_t asked) { return node->shared->quirks.grudging ? (asked + 1) / 2 : asked; }

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context) {
    HOLD(held, &node_of(context)->lock);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) return NULL;
    struct channel *channel = malloc(sizeof *channel);
    *channel = (struct channel){{context, ends[0], 0}, ends[1]};
    fcntl(channel->writer, F_SETFL, O_NONBLOCK);
    node_of(context)->objects++;
    return &channel->ibv;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel) {
    HOLD(held, &node_of(channel->context)->lock);
    RULE(!channel->refcnt, "a channel is destroyed before its completion queue");
    node_of(channel->context)->objects--;
    close(channel->fd), close(((struct channel *)channel)->writer);
    free(channel);
    return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *own, struct ibv_comp_channel *channel, int vector) {
    struct node *node = node_of(context);
    HOLD(held, &node->lock);
    if (size < 1 || size > node->shared->quirks.completions || vector < 0 || vector >= context->num_comp_vectors)
        return refuse(EINVAL);
    size = granted(node, size);
    size_t locked = queue_memory(size + 1, 64);
    if (!lock_memory(locked)) return refuse(ENOMEM);
    struct completions *queue = malloc(sizeof *queue);
    *queue = (struct completions){.ibv = {.context = context, .channel = channel, .cq_context = own, .cqe = size},
                                  .entries = calloc(size, sizeof *queue->entries), .locked = locked};
    if (channel) channel->refcnt++;
    node->objects++;
    return &queue->ibv;
}

int ibv_destroy_cq(struct ibv_cq *cq) {
    struct completions *queue = (struct completions *)cq;
    struct node *node = node_of(cq->context);
    HOLD(held, &node->lock);
    RULE(!queue->users, "a completion queue is destroyed before its queue pairs");
    RULE(!queue->unacknowledged, "destroying a completion queue would wait for ever for an acknowledgement");
    if (cq->channel) cq->channel->refcnt--;
    node->objects--, node->shared->armed -= queue->is_armed;
    unlock_memory(queue->locked);
    free(queue->entries), free(queue);
    return 0;
}

void complete(struct node *node, struct ibv_cq *cq, struct ibv_wc wc, uint64_t frees) {
    struct completions *queue = (struct completions *)cq;
    if (queue->pushed - queue->polled == (uint64_t)cq->cqe && !queue->has_overrun)
        queue->has_overrun = true, raise_event(node, IBV_EVENT_CQ_ERR, 0);
    if (queue->has_overrun) return;
    /* Of a failure, only the id, the status and the queue pair are defined. */
    if (wc.status) wc.opcode = wc.byte_len = wc.wc_flags = wc.imm_data = ~0;
    queue->entries[queue->pushed++ % cq->cqe] = (struct completion){wc, frees};
    if (!queue->is_armed) return;
    queue->is_armed = false, node->shared->armed--;
    RULE(write(((struct channel *)cq->channel)->writer, &cq, sizeof cq) > 0, "nobody takes a channel's notifications");
}

/* Moves what peers have sent into its buffers, which get their bytes only now. Tells when more is due. */
uint64_t take_arrivals(struct node *node, bool even_early) {
    struct shared *shared = node->shared;
    for (struct receives *queue = node->receives; queue && queue->taken < shared->filled; queue->taken++) {
        uint64_t place = queue->taken % shared->capacity;
        struct arrival *arrival = &shared->arrivals[place];
        if (arrival->due && !even_early && arrival->due > now()) return arrival->due;
        struct ibv_sge part = queue->buffers[place].part;
        const struct key *key = find_key(shared, part.lkey, queue->ibv.pd->handle, part.addr, part.length);
        RULE(key, "a receive buffer's registration has ended");
        if (arrival->length > 1024) check_fresh(shared, key, part.addr, arrival->length);
        memcpy((void *)part.addr, arrival->length > SHORT ? shared->long_arrivals[place] : arrival->bytes, arrival->length);
        struct ibv_qp *qp = &node->pairs[arrival->pair]->ibv;
        counts.receive_completions++;
        complete(node, qp->recv_cq, (struct ibv_wc){.wr_id = queue->buffers[place].id, .opcode = IBV_WC_RECV,
                 .byte_len = arrival->length, .imm_data = arrival->immediate, .qp_num = qp->qp_num, .wc_flags = arrival->flags}, 0);
    }
    return NEVER;
}

int card_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc) {
    struct completions *queue = (struct completions *)cq;
    struct node *node = node_of(cq->context);
    HOLD(held, &node->lock);
    if (node->busy) wake_by(node, run_busy_pairs(node));
    take_arrivals(node, false);
    int found = 0;
    while (found < most && queue->polled < queue->pushed) {
        struct completion *entry = &queue->entries[queue->polled++ % cq->cqe];
        if (entry->frees) node->pairs[entry->wc.qp_num % PAIRS]->freed = entry->frees;
        wc[found++] = entry->wc;
    }
    return found;
}

int card_req_notify_cq(struct ibv_cq *cq, int solicited_only) {
    struct completions *queue = (struct completions *)cq;
    struct node *node = node_of(cq->context);
    HOLD(held, &node->lock);
    RULE(cq->channel && !solicited_only, "a notification needs a channel, and this card has no solicited events");
    /* What has come before gives no notification. */
    take_arrivals(node, false);
    node->shared->armed += !queue->is_armed;
    queue->is_armed = true;
    wake_by(node, take_arrivals(node, false));
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **own) {
    if (read(channel->fd, cq, sizeof *cq) < 0) return -1;
    ((struct completions *)*cq)->unacknowledged++;
    *own = (*cq)->cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned count) { ((struct completions *)cq)->unacknowledged -= count; }

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *wanted) {
    struct node *node = node_of(pd->context);
    HOLD(held, &node->lock);
    uint32_t size = wanted->attr.max_wr;
    if (node->shared->capacity || !size || size > node->shared->quirks.depth || wanted->attr.max_sge != 1) return refuse(EINVAL);
    size = wanted->attr.max_wr = granted(node, size);
    size_t locked = queue_memory(size + 1, 32);
    if (!lock_memory(locked)) return refuse(ENOMEM);
    node->receives = calloc(1, sizeof *node->receives);
    node->receives->ibv = (struct ibv_srq){.context = pd->context, .pd = pd};
    node->receives->locked = locked, node->shared->capacity = size, node->objects++;
    return &node->receives->ibv;
}

int ibv_destroy_srq(struct ibv_srq *srq) {
    struct node *node = node_of(srq->context);
    HOLD(held, &node->lock);
    RULE(!node->receives->users, "a receive queue is destroyed before its queue pairs");
    unlock_memory(node->receives->locked);
    free(node->receives);
    node->receives = NULL, node->objects--;
    return 0;
}

int card_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
    (void)bad;
    struct node *node = node_of(srq->context);
    struct shared *shared = node->shared;
    HOLD(held, &node->lock);
    uint64_t posted = shared->posted;
    for (counts.receive_posts++; wr; wr = wr->next, posted++) {
        RULE(posted - node->receives->taken < shared->capacity, "the receive queue overflows");
        RULE(wr->num_sge == 1, "a receive has %d parts", wr->num_sge);
        const struct key *key = find_key(shared, wr->sg_list->lkey, srq->pd->handle, wr->sg_list->addr, wr->sg_list->length);
        RULE(key && !(wr->sg_list->lkey & 1) && key->access & IBV_ACCESS_LOCAL_WRITE, "a receive buffer is not registered for writing");
        /* The buffer is the card's now, so whoever still reads it sees nonsense. */
        memset((void *)wr->sg_list->addr, 0xdb, wr->sg_list->length < 64 ? wr->sg_list->length : 64);
        uint64_t place = posted % shared->capacity;
        node->receives->buffers[place].id = wr->wr_id, node->receives->buffers[place].part = *wr->sg_list;
        shared->arrivals[place].room = wr->sg_list->length;
    }
    shared->posted = posted;
    return 0;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted) {
    struct node *node = node_of(pd->context);
    struct quirks *quirks = &node->shared->quirks;
    struct ibv_qp_cap cap = wanted->cap;
    HOLD(held, &node->lock);
    RULE(wanted->qp_type == IBV_QPT_RC && wanted->srq && !wanted->sq_sig_all, "this card has only reliable pairs on a shared queue");
    if (!cap.max_send_wr || cap.max_send_wr > quirks->depth || cap.max_send_sge > 1 || cap.max_inline_data > MOST_INLINE)
        return refuse(EINVAL);
    cap.max_send_wr = granted(node, cap.max_send_wr);
    if (cap.max_inline_data > quirks->inline_room) cap.max_inline_data = quirks->inline_room;
    size_t locked = queue_memory(cap.max_send_wr, 192 + (cap.max_inline_data + 4 + 63) / 64 * 64);
    if (node->pair_count == quirks->pairs || !lock_memory(locked)) return refuse(ENOMEM);
    while (node->pairs[node->next_pair % PAIRS]) node->next_pair++;
    unsigned place = node->next_pair++ % PAIRS;
    struct pair *pair = node->pairs[place] = malloc(sizeof *pair);
    *pair = (struct pair){
        .ibv = {.context = pd->context, .pd = pd, .send_cq = wanted->send_cq, .recv_cq = wanted->recv_cq, .srq = wanted->srq,
                .qp_num = node->number * PAIRS + place, .qp_type = IBV_QPT_RC},
        .cap = wanted->cap = cap, .state = &node->shared->pairs[place], .locked = locked,
        .requests = malloc(cap.max_send_wr * sizeof *pair->requests)};
    *pair->state = (struct pair_state){.domain = pd->handle};
    ((struct completions *)wanted->send_cq)->users++, ((struct completions *)wanted->recv_cq)->users++;
    node->receives->users++, node->pair_count++, counts.pairs++;
    return &pair->ibv;
}

static void stop_answering(struct node *node, struct pair *pair) {
    lock(&node->shared->gate);
    pair->state->state = IBV_QPS_ERR;
    pthread_mutex_unlock(&node->shared->gate);
    take_arrivals(node, true);
}

void fail_pair(struct node *node, struct pair *pair) {
    if (pair->has_failed) return;
    pair->has_failed = true;
    stop_answering(node, pair);
    flush(node, pair);
    raise_event(node, IBV_EVENT_QP_LAST_WQE_REACHED, pair->ibv.qp_num);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int given) {
    static const int needed[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
        [IBV_QPS_ERR] = 0};
    struct node *node = node_of(qp->context);
    struct quirks *quirks = &node->shared->quirks;
    struct pair *pair = (struct pair *)qp;
    struct pair_state *state = pair->state;
    enum ibv_qp_state next = attr->qp_state;
    HOLD(held, &node->lock);
    RULE(next == IBV_QPS_ERR || (next == state->state + 1 && next <= IBV_QPS_RTS), "a queue pair goes from state %d to %d", state->state, next);
    RULE(given == (needed[next] | IBV_QP_STATE), "state %d is entered with the attributes %#x", next, given);
    if (next == IBV_QPS_ERR) return fail_pair(node, pair), 0;
    HOLD(gate, &node->shared->gate);
    if (next == IBV_QPS_INIT) {
        RULE(attr->port_num == 1 && attr->pkey_index < PKEYS, "there is no such port or partition");
        RULE(!quirks->no_atomics || !(attr->qp_access_flags & IBV_ACCESS_REMOTE_ATOMIC), "this card has no atomics");
        state->pkey = quirks->pkeys[attr->pkey_index], state->access = attr->qp_access_flags;
    } else if (next == IBV_QPS_RTR) {
        RULE(attr->ah_attr.port_num == 1 && attr->ah_attr.grh.sgid_index < gid_count(node->shared), "there is no such port or GID");
        RULE(attr->ah_attr.is_global || !quirks->roce, "RoCE needs a global header");
        RULE(attr->path_mtu >= IBV_MTU_256 && attr->path_mtu <= IBV_MTU_4096, "there is no such MTU");
        RULE(attr->max_dest_rd_atomic <= 4 && attr->min_rnr_timer < 32 && !((attr->rq_psn | attr->dest_qp_num) >> 24), "a number is too large");
        pair->attr.ah_attr = attr->ah_attr, pair->peer = find_node(attr->dest_qp_num / PAIRS);
        /* The kernel would first wait a second for the Ethernet address. */
        if (quirks->roce && pair->peer && pair->peer->quirks.fabric != quirks->fabric) {
            counts.unresolved++;
            return errno = ETIMEDOUT;
        }
        state->peer = attr->dest_qp_num, state->next_packet = attr->rq_psn, state->mtu = 128 << attr->path_mtu;
        state->reads = attr->max_dest_rd_atomic, state->rnr_timer = attr->min_rnr_timer;
    } else {
        RULE(attr->max_rd_atomic <= 8 && attr->timeout < 32 && (attr->retry_cnt | attr->rnr_retry) < 8 && !(attr->sq_psn >> 24), "a number is too large");
        struct ibv_ah_attr route = pair->attr.ah_attr;
        pair->attr = *attr, pair->attr.ah_attr = route;
    }
    state->state = qp->state = next;
    return 0;
}

/* As on mlx5, a destroyed pair's completions vanish, and with them the receive buffers that they stood for. */
static void purge(struct ibv_cq *cq, uint32_t number) {
    struct completions *queue = (struct completions *)cq;
    uint64_t kept = queue->polled;
    for (uint64_t at = queue->polled; at < queue->pushed; at++)
        if (queue->entries[at % cq->cqe].wc.qp_num != number) queue->entries[kept++ % cq->cqe] = queue->entries[at % cq->cqe];
    queue->pushed = kept, queue->users--;
}

int ibv_destroy_qp(struct ibv_qp *qp) {
    struct node *node = node_of(qp->context);
    struct pair *pair = (struct pair *)qp;
    HOLD(held, &node->lock);
    RULE(!pair->unacknowledged, "destroying a queue pair would wait for ever for an acknowledgement");
    stop_answering(node, pair);
    purge(qp->send_cq, qp->qp_num), purge(qp->recv_cq, qp->qp_num);
    for (struct pair **link = &node->busy; *link; link = &(*link)->next_busy)
        if (*link == pair) {
            *link = pair->next_busy;
            break;
        }
    node->pairs[qp->qp_num % PAIRS] = NULL, node->receives->users--, node->pair_count--;
    unlock_memory(pair->locked);
    free(pair->requests), free(pair);
    return 0;
}
