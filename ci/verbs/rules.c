/* The test card's own test: it breaks the one rule that is named, on a queue pair that is connected to itself. With no
 * name it breaks none. A failed completion's status is printed.
 * usage: rules [RULE] */
#include <assert.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { LEN = 1 << 16, DEPTH = 4, PAGES = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };
static const char *rule;
static struct ibv_qp *qp;

static int breaks(const char *name) { return !strcmp(rule, name); }

static void join(struct ibv_context *context) {
    struct ibv_port_attr port;
    assert(!ibv_query_port(context, 1, &port));
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
        .ah_attr = {.dlid = port.lid + breaks("lid"), .port_num = 1}, .path_mtu = IBV_MTU_4096, .dest_qp_num = qp->qp_num,
        .max_dest_rd_atomic = 1, .max_rd_atomic = 1, .timeout = 8, .rnr_retry = breaks("not-ready") ? 0 : 7,
        .sq_psn = breaks("sequence")};
    if (!breaks("state")) ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    attr.qp_state = IBV_QPS_RTR;
    ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | (breaks("attributes") ? 0 : IBV_QP_PATH_MTU) | IBV_QP_DEST_QPN |
                                 IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    attr.qp_state = IBV_QPS_RTS;
    if (!breaks("early"))
        ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
}

int main(int argc, char **argv) {
    rule = argc > 1 ? argv[1] : "";
    struct ibv_context *context = ibv_open_device(*ibv_get_device_list(NULL));
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_cq *cq = ibv_create_cq(context, 16, NULL, NULL, 0);
    struct ibv_srq *srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = 1, .max_sge = 1}});
    qp = ibv_create_qp(pd, &(struct ibv_qp_init_attr){
        .send_cq = cq, .recv_cq = cq, .srq = srq, .cap = {.max_send_wr = DEPTH, .max_send_sge = 1}, .qp_type = IBV_QPT_RC});
    join(context);

    char *from = mmap(NULL, LEN, PAGES, PRIVATE, -1, 0), *to = mmap(NULL, LEN, PAGES, PRIVATE, -1, 0);
    struct ibv_mr *source = ibv_reg_mr(pd, memset(from, 7, LEN), LEN, breaks("remote-access") ? 0 : IBV_ACCESS_REMOTE_READ);
    struct ibv_mr *target = ibv_reg_mr(pd, to, LEN, breaks("local-access") ? 0 : IBV_ACCESS_LOCAL_WRITE);
    if (breaks("remapped")) mmap(from, LEN, PAGES, PRIVATE | MAP_FIXED, -1, 0), from[0] = 7;
    if (breaks("discarded")) madvise(to, LEN, MADV_DONTNEED);

    struct ibv_sge part = {(uintptr_t)to + breaks("local-bounds"), LEN, breaks("local-key") ? target->rkey : target->lkey};
    struct ibv_send_wr *bad, read = {
        .sg_list = &part, .num_sge = 1, .opcode = IBV_WR_RDMA_READ, .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {(uintptr_t)from + breaks("remote-bounds"), breaks("remote-key") ? source->lkey : source->rkey}};
    struct ibv_recv_wr receive = {.sg_list = &part, .num_sge = 1}, *bad_receive;
    if (breaks("inline")) read.opcode = IBV_WR_SEND, read.send_flags |= IBV_SEND_INLINE, part.length = 1;
    if (breaks("not-ready")) read.opcode = IBV_WR_SEND;
    for (int n = 0; breaks("receives") && n < 2; n++) ibv_post_srq_recv(srq, &receive, &bad_receive);
    for (int n = 0; n < DEPTH - !breaks("unsignalled"); n++)
        ibv_post_send(qp, &(struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE}, &bad);
    ibv_post_send(qp, &read, &bad);
    struct ibv_wc done;
    while (!ibv_poll_cq(cq, 1, &done)) continue;
    if (done.status) return puts(ibv_wc_status_str(done.status)), 1;
    assert(to[0] == 7 && to[LEN - 1] == 7);

    ibv_dereg_mr(source), ibv_dereg_mr(target);
    if (!breaks("teardown")) ibv_destroy_qp(qp);
    return ibv_destroy_cq(cq) || ibv_destroy_srq(srq) || ibv_dealloc_pd(pd) || ibv_close_device(context);
}
