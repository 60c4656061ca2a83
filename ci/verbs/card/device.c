/* The device: its quirks, its port, its thread and events, and how nodes find each other. */
#include "card.h"

#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/stat.h>

struct counts counts;
static struct ibv_device device = {.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB, .name = "card0"};
static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
static struct { struct shared *shared; ino_t file; bool is_mine; } known[NODES];
static char directory[PATH_MAX / 2];
static pid_t opener;

void broken(const char *format, ...) {
    char rule[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rule, sizeof rule, format, arguments);
    fprintf(stderr, "test card: %s\n", rule);
    abort();
}

pthread_mutex_t *lock(pthread_mutex_t *mutex) {
    if (pthread_mutex_lock(mutex) == EOWNERDEAD) pthread_mutex_consistent(mutex);
    return mutex;
}

uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

/* When something that happens now is to show at the node `of`; 0 means at once. */
uint64_t lateness(struct node *node, const struct shared *of) {
    return of->quirks.late ? now() + rand_r(&node->seed) % of->quirks.late * 1000 : 0;
}

/* For tests: one of this process's counts. */
long test_card_count(const char *wanted) {
#define FIND(name) if (!strcmp(wanted, #name)) return counts.name;
    COUNTS(FIND)
    broken("there is no count %s", wanted);
}

static struct quirks read_quirks(void) {
    struct quirks quirks = {.inline_room = MOST_INLINE, .depth = RECEIVES, .completions = 1 << 16, .pairs = PAIRS,
                            .longest = 1 << 30, .lid = getpid() % 0xb000 + 1, .carries = 4096, .pkeys = {0xffff}};
#define QUIRK(name) {#name, &quirks.name}
    struct { const char *name; long *value; } table[] = {
        {"inline", &quirks.inline_room}, QUIRK(depth), QUIRK(completions), QUIRK(pairs), QUIRK(longest), QUIRK(late),
        QUIRK(shuffle), QUIRK(flap), QUIRK(cuttable), QUIRK(fabric), QUIRK(subnet), QUIRK(lid), QUIRK(carries),
        QUIRK(grudging), QUIRK(roce), QUIRK(odp), QUIRK(no_windows), QUIRK(no_atomics), {0}};
    char *text = strdupa(getenv("TEST_CARD") ?: ""), *rest;
    int pkeys = 0;
    for (char *word = strtok_r(text, ",", &rest); word; word = strtok_r(NULL, ",", &rest)) {
        char *name = strsep(&word, "=");
        long value = word ? strtol(word, NULL, 0) : 1;
        int at = 0;
        while (table[at].name && strcmp(table[at].name, name)) at++;
        if (table[at].name) *table[at].value = value;
        else if (!strcmp(name, "pkey") && pkeys < PKEYS) quirks.pkeys[pkeys++] = value;
        else broken("TEST_CARD has the unknown quirk %s", name);
    }
    return quirks;
}

#define PLACE(path, format, ...) \
    char path[PATH_MAX];         \
    snprintf(path, sizeof path, "%s/" format, directory, ##__VA_ARGS__)

/* The node of that number, if there is one. Its name is a link to its owner's descriptor. */
struct shared *find_node(uint32_t number) {
    HOLD(held, &process_lock);
    PLACE(path, "%u", number);
    struct stat file;
    int memory = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    bool is_node = memory >= 0 && !fstat(memory, &file) && file.st_size == sizeof(struct shared);
    if (is_node && known[number].file != file.st_ino) {
        /* An earlier node's mapping stays, since queue pairs may point into it. */
        known[number].shared = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
        known[number].file = file.st_ino;
        RULE(known[number].shared != MAP_FAILED, "cannot map a node: %m");
    }
    if (memory >= 0) close(memory);
    return is_node ? known[number].shared : NULL;
}

static void take_name(struct node *node) {
    char target[64];
    snprintf(target, sizeof target, "/proc/%d/fd/%d", getpid(), node->memory);
    for (int tries = 0; tries < NODES; tries++) {
        static atomic_uint opened;
        node->number = (getpid() * 37u + opened++) % (NODES - 1) + 1;
        PLACE(path, "%d", node->number);
        if (!symlink(target, path)) return (void)(known[node->number].is_mine = true);
        RULE(errno == EEXIST, "cannot write to TEST_CARD_DIR: %m");
    }
    broken("TEST_CARD_DIR is full");
}

static void drop_name(int number) {
    PLACE(path, "%d", number);
    known[number].is_mine = false;
    unlink(path);
}

__attribute__((destructor)) static void leave(void) {
    if (opener != getpid()) return;
    for (int number = 0; number < NODES; number++)
        if (known[number].is_mine) drop_name(number);
    PLACE(path, "counts");
    FILE *file = fopen(path, "ae");
    if (!file) return;
#define PRINT(name) fprintf(file, #name "=%ld ", counts.name);
    COUNTS(PRINT)
    fputc('\n', file);
    fclose(file);
}

static uint64_t flap_time(const struct shared *shared) { return shared->quirks.flap * 1000000; }

static bool is_cut(const struct shared *shared) {
    if (!shared->quirks.cuttable) return false;
    PLACE(path, "cut");
    return !access(path, F_OK);
}

bool is_up(struct shared *shared) {
    bool flaps = flap_time(shared) && (now() - shared->opened) / flap_time(shared) % 4 == 3;
    return !flaps && !is_cut(shared) && !(shared->alive.__data.__lock & FUTEX_OWNER_DIED) && shared->alive.__data.__lock;
}

/* The floating LID: that under which other subnets' switches know the router to this port. Neighbours' differ. */
uint16_t router_of(const struct shared *shared) { return 0xb800 + 2 * shared->quirks.subnet + shared->quirks.lid % 2; }

/* A routed InfiniBand port has a second GID, which holds the floating LID. */
int gid_count(const struct shared *shared) { return shared->quirks.subnet && !shared->quirks.roce ? 2 : 1; }

union ibv_gid gid_of(const struct shared *shared, int index) {
    long lid = shared->quirks.lid, subnet = shared->quirks.subnet, router = index ? router_of(shared) : 0;
    if (shared->quirks.roce) return (union ibv_gid){{[10] = 0xff, 0xff, 198, 18, lid >> 8, lid}};
    if (!subnet) return (union ibv_gid){{0xfe, 0x80, [14] = lid >> 8, lid}};
    return (union ibv_gid){{0xfe, 0xc0, 0, 0, router >> 8, router, subnet >> 8, subnet, [14] = lid >> 8, lid}};
}

void ring(struct shared *shared) {
    shared->bell++;
    syscall(SYS_futex, &shared->bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void wake_by(struct node *node, uint64_t time) {
    if (time < node->wake_at) node->wake_at = time, ring(node->shared);
}

void raise_event(struct node *node, enum ibv_event_type type, uint32_t pair) {
    uint32_t event[2] = {type, pair};
    RULE(write(node->events, event, sizeof event) == sizeof event, "nobody takes the device's events");
}

/* Follows the port's state, and tells when to look again. */
static uint64_t tend_port(struct node *node) {
    struct shared *shared = node->shared;
    if (!shared->quirks.flap && !shared->quirks.cuttable) return NEVER;
    if (node->was_down == is_up(shared)) {
        counts.flaps += node->was_down = !node->was_down;
        raise_event(node, node->was_down ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE, 0);
    }
    return now() + (flap_time(shared) ?: 10000000);
}

static uint64_t earlier(uint64_t one, uint64_t other) { return one < other ? one : other; }

static void *serve(void *argument) {
    struct node *node = argument;
    struct shared *shared = node->shared;
    lock(&shared->alive);
    for (lock(&node->lock); !node->is_closing; lock(&node->lock)) {
        unsigned rung = shared->bell;
        node->wake_at = 0;
        for (int at = atomic_exchange(&shared->faults, 0) ? 0 : PAIRS; at < PAIRS; at++)
            if (node->pairs[at] && shared->pairs[at].fault && !node->pairs[at]->has_failed) {
                raise_event(node, shared->pairs[at].fault - 1, node->pairs[at]->ibv.qp_num);
                fail_pair(node, node->pairs[at]);
            }
        uint64_t next = earlier(tend_port(node), run_busy_pairs(node));
        node->wake_at = next = earlier(next, take_arrivals(node, false));
        pthread_mutex_unlock(&node->lock);
        struct timespec until = {next / 1000000000, next % 1000000000};
        syscall(SYS_futex, &shared->bell, FUTEX_WAIT_BITSET, rung, next == NEVER ? NULL : &until, NULL, ~0);
    }
    pthread_mutex_unlock(&node->lock);
    pthread_mutex_unlock(&shared->alive);
    return NULL;
}

struct ibv_device **ibv_get_device_list(int *count) {
    struct ibv_device **list = calloc(2, sizeof *list);
    list[0] = &device;
    if (count) *count = 1;
    return list;
}

void ibv_free_device_list(struct ibv_device **list) { free(list); }
const char *ibv_get_device_name(struct ibv_device *of) { return of->name; }
int ibv_fork_init(void) { return 0; }
enum ibv_fork_status ibv_is_fork_initialized(void) { return IBV_FORK_UNNEEDED; }

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr) {
    struct quirks *quirks = &node_of(context)->shared->quirks;
    *attr = (struct ibv_device_attr){
        .max_mr_size = UINT64_MAX, .max_qp = quirks->pairs, .max_qp_wr = quirks->depth, .max_sge = 1, .max_cq = 64,
        .device_cap_flags = quirks->no_windows ? 0 : IBV_DEVICE_MEM_WINDOW, .max_cqe = quirks->completions,
        .max_mr = KEYS, .max_pd = 64, .max_qp_rd_atom = 4, .max_qp_init_rd_atom = 8, .max_srq = 1, .max_srq_sge = 1,
        .atomic_cap = quirks->no_atomics ? IBV_ATOMIC_NONE : IBV_ATOMIC_HCA, .max_srq_wr = quirks->depth,
        .max_pkeys = PKEYS, .phys_port_cnt = 1};
    return 0;
}

static int query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                           struct ibv_device_attr_ex *attr, size_t size) {
    (void)input;
    struct ibv_device_attr_ex all = {0};
    ibv_query_device(context, &all.orig_attr);
    if (node_of(context)->shared->quirks.odp) {
        all.odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
        all.odp_caps.per_transport_caps.rc_odp_caps = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV |
            IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_SRQ_RECV;
    }
    memcpy(memset(attr, 0, size), &all, earlier(size, sizeof all));
    return 0;
}

struct ibv_context *ibv_open_device(struct ibv_device *which) {
    RULE(getenv("TEST_CARD_DIR"), "TEST_CARD_DIR is not set");
    struct node *node = calloc(1, sizeof *node);
    int events[2];
    node->memory = memfd_create("test-card", MFD_CLOEXEC);
    if (node->memory < 0 || ftruncate(node->memory, sizeof *node->shared) || pipe2(events, O_CLOEXEC)) return NULL;
    lock(&process_lock);
    if (!opener) snprintf(directory, sizeof directory, "%s", getenv("TEST_CARD_DIR"));
    opener = getpid();
    pthread_mutex_unlock(&process_lock);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    take_name(node);
    struct shared *shared = node->shared = find_node(node->number);
    RULE(shared, "cannot open a node through /proc: %m");
    shared->pid = node->seed = getpid(), shared->quirks = read_quirks(), shared->opened = now();

    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->alive, &robust);
    pthread_mutex_init(&shared->gate, &robust);
    node->events = events[1];
    fcntl(node->events, F_SETFL, O_NONBLOCK);
    node->verbs = (struct verbs_context){.query_device_ex = query_device_ex, .sz = sizeof node->verbs};
    node->verbs.context = (struct ibv_context){
        .device = which, .cmd_fd = -1, .async_fd = events[0], .num_comp_vectors = 4, .abi_compat = __VERBS_ABI_IS_EXTENDED,
        .ops = {.alloc_mw = card_alloc_mw, .bind_mw = card_bind_mw, .dealloc_mw = card_dealloc_mw, .poll_cq = card_poll_cq,
                .req_notify_cq = card_req_notify_cq, .post_srq_recv = card_post_srq_recv, .post_send = card_post_send}};

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    RULE(!pthread_create(&node->thread, NULL, serve, node), "cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    while (!*(volatile int *)&shared->alive.__data.__lock) sched_yield();
    return &node->verbs.context;
}

int ibv_close_device(struct ibv_context *context) {
    struct node *node = node_of(context);
    RULE(!node->objects, "a device is closed before its domains, queues and channels");
    lock(&node->lock);
    node->is_closing = true;
    pthread_mutex_unlock(&node->lock);
    ring(node->shared);
    pthread_join(node->thread, NULL);
    drop_name(node->number);
    madvise(node->shared->long_arrivals[1] - (uintptr_t)node->shared->long_arrivals[1] % getpagesize(),
            (RECEIVES - 2ul) * LONGEST_SEND, MADV_REMOVE);
    close(node->memory), close(node->events), close(context->async_fd);
    free(node);
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *old) {
    struct shared *shared = node_of(context)->shared;
    struct ibv_port_attr attr = {
        .state = is_cut(shared) ? IBV_PORT_DOWN : IBV_PORT_ACTIVE, .max_mtu = IBV_MTU_4096, .active_mtu = IBV_MTU_4096,
        .gid_tbl_len = gid_count(shared), .max_msg_sz = shared->quirks.longest, .pkey_tbl_len = PKEYS, .active_width = 2,
        .lid = shared->quirks.roce ? 0 : shared->quirks.lid, .active_speed = 32,
        .link_layer = shared->quirks.roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND};
    memcpy(old, &attr, offsetof(struct ibv_port_attr, port_cap_flags2));
    return port == 1 ? 0 : EINVAL;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries, size_t most, uint32_t flags,
                             size_t size) {
    struct shared *shared = node_of(context)->shared;
    int count = gid_count(shared), type = shared->quirks.roce ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_IB;
    if (most < (size_t)count || flags || size != sizeof *entries) return -EINVAL;
    for (int at = 0; at < count; at++)
        entries[at] = (struct ibv_gid_entry){.gid = gid_of(shared, at), .gid_index = at, .port_num = 1, .gid_type = type};
    return count;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *key) {
    if (port != 1 || index < 0 || index >= PKEYS) return errno = EINVAL, -1;
    *key = htobe16(node_of(context)->shared->quirks.pkeys[index]);
    return 0;
}

static bool is_of_a_pair(enum ibv_event_type type) {
    return type == IBV_EVENT_QP_LAST_WQE_REACHED || type == IBV_EVENT_QP_ACCESS_ERR || type == IBV_EVENT_QP_REQ_ERR;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event) {
    struct node *node = node_of(context);
    for (uint32_t raised[2]; read(context->async_fd, raised, sizeof raised) > 0;) {
        HOLD(held, &node->lock);
        *event = (struct ibv_async_event){.event_type = raised[0], .element.port_num = 1};
        if (!is_of_a_pair(raised[0])) return 0;
        /* The kernel drops the events of a queue pair that is destroyed. */
        struct pair *pair = node->pairs[raised[1] % PAIRS];
        if (pair) return event->element.qp = &pair->ibv, pair->unacknowledged++, 0;
    }
    return -1;
}

void ibv_ack_async_event(struct ibv_async_event *event) {
    if (is_of_a_pair(event->event_type)) ((struct pair *)event->element.qp)->unacknowledged--;
}

const char *ibv_port_state_str(enum ibv_port_state state) { return state == IBV_PORT_ACTIVE ? "active" : "down"; }

const char *ibv_event_type_str(enum ibv_event_type type) {
    return type == IBV_EVENT_CQ_ERR ? "completion queue overrun" : type == IBV_EVENT_QP_ACCESS_ERR ? "access violation"
         : type == IBV_EVENT_QP_REQ_ERR ? "invalid request" : "another event";
}

const char *ibv_wc_status_str(enum ibv_wc_status status) {
    return status == IBV_WC_RETRY_EXC_ERR ? "retries exceeded" : status == IBV_WC_REM_ACCESS_ERR ? "remote access error"
         : status == IBV_WC_RNR_RETRY_EXC_ERR ? "receiver not ready" : status == IBV_WC_WR_FLUSH_ERR ? "flushed"
         : status == IBV_WC_REM_INV_REQ_ERR ? "remote invalid request" : "another status";
}
