/* The test card: a strict RDMA device in software, built as a stand-in for libibverbs.so.1.
 *
 * Each open device is a *node*, whose shared part other processes map. Whoever posts a request carries it out: a send
 * is copied into the peer's node with no system call, and a read, write or atomic goes through process_vm_*, so
 * the peer may be stopped. Each node has a thread for retries, late work and interrupts.
 *
 * What a real card would refuse or get wrong in silence ends the process here, with the rule that was broken.
 *
 *   TEST_CARD_DIR   where nodes find each other. Each process adds a line of counts to the file `counts` there.
 *   TEST_CARD       quirks, with commas between them: see `struct quirks`.
 *
 * Read device.c, memory.c, queues.c and then wire.c. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#undef ibv_query_port
#undef ibv_reg_mr

enum { NODES = 4096, PAIRS = 4096, KEYS = 16384, RECEIVES = 4096, PKEYS = 8, MOST_INLINE = 512, SHORT = 216 };
enum { LONGEST_SEND = 68 << 10 };
#define NEVER UINT64_MAX

/* Each is given as NAME=NUMBER, or as NAME for 1. */
struct quirks {
    long inline_room;   /* `inline`: grants at most this, and still succeeds */
    long depth;         /* the deepest send and receive queue */
    long grudging;      /* grants half of each depth that is asked, and still succeeds */
    long completions;   /* the deepest completion queue */
    long pairs;         /* the most queue pairs */
    long longest;       /* the longest message */
    long late;          /* work starts, and completions show, up to this many microseconds late */
    long shuffle;       /* places the bytes of a read or write last to first */
    long flap;          /* the port is down for this many milliseconds in every four times as many */
    long cuttable;      /* the port is down while the file `cut` is in TEST_CARD_DIR */
    long fabric;        /* reaches only ports with the same number */
    long subnet;        /* reaches other subnets only with a global header, through a router */
    long lid;           /* by default each process has its own */
    long carries;       /* the switch drops packets of more bytes than this */
    long roce, odp, no_windows, no_atomics;
    uint16_t pkeys[PKEYS]; /* `pkey`, once for each entry of the table */
};

/* What a peer's card needs to know of a queue pair. */
struct pair_state {
    enum ibv_qp_state state;
    uint32_t peer, next_packet, access, domain, mtu;
    uint16_t pkey;
    uint8_t reads, rnr_timer;
    /* The event that a peer's request has caused, plus one. */
    int fault;
};

/* A registration or a window. */
struct key {
    uint32_t key, domain, access;
    uint64_t start, length;
    /* Where the owner keeps the frame number of each page from `first_page` on, if they are pinned. */
    uint64_t *frames, first_page;
};

/* A place in the shared receive queue. */
struct arrival {
    uint32_t room, pair, length, immediate, flags;
    uint64_t due;
    char bytes[SHORT];
};

struct shared {
    pid_t pid;
    struct quirks quirks;
    uint64_t opened;
    /* The node's thread holds `alive`. A peer holds `gate` while it works here, and the owner to take access away. */
    pthread_mutex_t alive, gate;
    atomic_uint bell, armed, faults;
    _Alignas(64) atomic_ulong posted;
    _Alignas(64) atomic_ulong filled;
    uint32_t capacity;
    struct pair_state pairs[PAIRS];
    struct key keys[KEYS];
    struct arrival arrivals[RECEIVES];
    char long_arrivals[RECEIVES][LONGEST_SEND];
};

struct request {
    struct ibv_send_wr wr;
    struct ibv_sge part;
    struct key binding;
    uint64_t due, silent_since, pause;
    char bytes[MOST_INLINE];
};

struct pair {
    struct ibv_qp ibv;
    struct ibv_qp_cap cap;
    struct ibv_qp_attr attr;
    struct pair_state *state;
    struct shared *peer;
    /* A request keeps its place until a completion of it or of a later one is polled. */
    uint64_t posted, executed, completed, freed;
    struct request *requests;
    size_t locked;
    bool has_failed, is_busy;
    int unacknowledged;
    struct pair *next_busy;
};

struct completion {
    struct ibv_wc wc;
    uint64_t frees;
};

struct completions {
    struct ibv_cq ibv;
    struct completion *entries;
    uint64_t pushed, polled;
    bool is_armed, has_overrun;
    int users, unacknowledged;
    size_t locked;
};

struct receives {
    struct ibv_srq ibv;
    struct { uint64_t id; struct ibv_sge part; } buffers[RECEIVES];
    uint64_t taken;
    int users;
    size_t locked;
};

struct node {
    struct shared *shared;
    int number, memory, events, objects, pair_count;
    /* Guards all that is not shared. */
    pthread_mutex_t lock;
    pthread_t thread;
    bool is_closing, was_down;
    uint64_t wake_at;
    unsigned seed, next_pair, next_key, next_domain;
    struct pair *pairs[PAIRS], *busy;
    struct region *regions[KEYS];
    struct receives *receives;
    struct verbs_context verbs;
};

#define COUNTS(X) \
    X(packets) X(posts) X(sends) X(inline_sends) X(reads) X(writes) X(atomics) X(binds) X(send_completions) \
    X(receive_completions) X(receive_posts) X(not_ready) X(unanswered) X(unresolved) X(pairs) X(registrations) \
    X(deregistrations) X(registered_bytes) X(relaxed) X(relaxed_for_peers) X(unwatched) X(refused_locks) X(flaps)
#define FIELD(name) atomic_long name;
extern struct counts { COUNTS(FIELD) } counts;

#define RULE(holds, ...) ((holds) ? (void)0 : broken(__VA_ARGS__))
_Noreturn void broken(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline struct node *node_of(struct ibv_context *context) {
    return (struct node *)((char *)context - offsetof(struct node, verbs.context));
}

static inline void unlock(pthread_mutex_t **mutex) { pthread_mutex_unlock(*mutex); }
pthread_mutex_t *lock(pthread_mutex_t *mutex);
/* Holds a mutex to the end of the block. */
#define HOLD(name, mutex) __attribute__((cleanup(unlock))) pthread_mutex_t *name = lock(mutex)

static inline void *refuse(int error) { return errno = error, NULL; }

/* device.c */
uint64_t now(void);
uint64_t lateness(struct node *node, const struct shared *of);
void ring(struct shared *shared);
void wake_by(struct node *node, uint64_t time);
void raise_event(struct node *node, enum ibv_event_type type, uint32_t pair);
struct shared *find_node(uint32_t number);
bool is_up(struct shared *shared);
int gid_count(const struct shared *shared);
union ibv_gid gid_of(const struct shared *shared, int index);
uint16_t router_of(const struct shared *shared);

/* memory.c */
bool lock_memory(size_t bytes);
void unlock_memory(size_t bytes);
const struct key *find_key(const struct shared *shared, uint32_t key, uint32_t domain, uint64_t start, uint64_t length);
void check_fresh(const struct shared *owner, const struct key *key, uint64_t start, uint64_t length);
struct ibv_mw *card_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int card_dealloc_mw(struct ibv_mw *mw);
struct key prepare_binding(struct ibv_mw *mw, const struct ibv_mw_bind_info *info);

/* queues.c */
void complete(struct node *node, struct ibv_cq *cq, struct ibv_wc wc, uint64_t frees);
uint64_t take_arrivals(struct node *node, bool even_early);
void fail_pair(struct node *node, struct pair *pair);
int card_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc);
int card_req_notify_cq(struct ibv_cq *cq, int solicited_only);
int card_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

/* wire.c */
void flush(struct node *node, struct pair *pair);
uint64_t run_busy_pairs(struct node *node);
int card_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int card_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
