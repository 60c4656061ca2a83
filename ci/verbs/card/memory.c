/* Domains, registrations and windows, and the locked-memory limit.
 *
 * A real card keeps using the pages that it was given, whatever is mapped there later. This one works by address, so
 * it pins the pages through io_uring, notes their frame numbers, and compares them at each use. Reading those
 * takes CAP_SYS_ADMIN; a registration that cannot be watched counts as `unwatched`. */
#include "card.h"

#include <linux/capability.h>
#include <linux/io_uring.h>
#include <sys/resource.h>
#include <sys/uio.h>

#define PAGE ((uint64_t)getpagesize())
#define FRAME(entry) ((entry) & ((1ull << 55) - 1))
enum { WRITES = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND };

struct region {
    struct ibv_mr ibv;
    size_t locked;
    int pin, windows;
};

struct window {
    struct ibv_mw ibv;
    struct region *region;
};

static atomic_size_t locked;
static pthread_mutex_t pin_lock = PTHREAD_MUTEX_INITIALIZER;
static int pins = -1;
static bool is_pinned[KEYS];

/* As the kernel counts: whole pages, each time that they are locked, for the whole process. */
bool lock_memory(size_t bytes) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if ((locked += bytes) <= limit.rlim_cur) return true;
    if (!syscall(SYS_capget, &header, sets) && sets[0].effective & 1 << CAP_IPC_LOCK) return true;
    locked -= bytes;
    counts.refused_locks++;
    return false;
}

void unlock_memory(size_t bytes) { locked -= bytes; }

static bool set_pin(int place, void *start, size_t length) {
    struct io_uring_rsrc_update2 update = {.offset = place, .data = (uintptr_t) & (struct iovec){start, length}, .nr = 1};
    bool is_done = syscall(SYS_io_uring_register, pins, IORING_REGISTER_BUFFERS_UPDATE, &update, sizeof update) == 1;
    return is_pinned[place] = is_done && length;
}

/* Gives the pin's place, or -1. */
static int pin(void *start, size_t length) {
    HOLD(held, &pin_lock);
    if (pins < 0) {
        struct io_uring_rsrc_register table = {.nr = KEYS, .flags = IORING_RSRC_REGISTER_SPARSE};
        pins = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
        syscall(SYS_io_uring_register, pins, IORING_REGISTER_BUFFERS2, &table, sizeof table);
    }
    bool *vacant = memchr(is_pinned, false, KEYS);
    return vacant && set_pin(vacant - is_pinned, start, length) ? vacant - is_pinned : -1;
}

static bool read_frames(pid_t pid, uint64_t first_page, uint64_t pages, uint64_t *frames) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/pagemap", pid);
    int map = open(path, O_RDONLY | O_CLOEXEC);
    if (map < 0) return false;
    bool is_whole = pread(map, frames, pages * 8, first_page * 8) == (ssize_t)pages * 8;
    close(map);
    return is_whole;
}

static uint64_t pages_of(uint64_t start, uint64_t length) { return (start + length - 1) / PAGE - start / PAGE + 1; }

void check_fresh(const struct shared *owner, const struct key *key, uint64_t start, uint64_t length) {
    enum { STEP = 512 };
    uint64_t then[STEP], present[STEP], first = start / PAGE;
    for (uint64_t left = key->frames ? pages_of(start, length) : 0, pages; left; left -= pages, first += pages) {
        pages = left < STEP ? left : STEP;
        struct iovec to = {then, pages * 8}, from = {key->frames + (first - key->first_page), pages * 8};
        if (process_vm_readv(owner->pid, &to, 1, &from, 1, 0) < 0 || !read_frames(owner->pid, first, pages, present)) return;
        for (uint64_t at = 0; at < pages; at++)
            /* A process that is ending loses its pages, and then cannot be read. */
            RULE(FRAME(then[at]) == FRAME(present[at]) || process_vm_readv(owner->pid, &to, 1, &from, 1, 0) < 0,
                 "a stale registration is used: process %d has other memory at %#lx by now", owner->pid, (first + at) * PAGE);
    }
}

/* A key is its place in the table, a serial number, and a last bit that is set in remote keys. */
const struct key *find_key(const struct shared *shared, uint32_t key, uint32_t domain, uint64_t start, uint64_t length) {
    const struct key *found = &shared->keys[(key >> 8) % KEYS];
    bool covers = start >= found->start && length <= found->length && start - found->start <= found->length - length;
    return found->key == (key | 1) && found->domain == domain && covers ? found : NULL;
}

static struct key *new_key(struct node *node, struct region *owner) {
    for (int tries = 0; tries < KEYS; tries++) {
        unsigned serial = node->next_key++, place = serial % KEYS;
        if (!place || node->regions[place]) continue;
        node->regions[place] = owner;
        node->shared->keys[place] = (struct key){.key = place << 8 | (serial / KEYS * 2 + 1) % 256};
        return &node->shared->keys[place];
    }
    return NULL;
}

static void drop_key(struct node *node, uint32_t key) {
    HOLD(gate, &node->shared->gate);
    node->shared->keys[key >> 8] = (struct key){0};
    node->regions[key >> 8] = NULL;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) {
    struct node *node = node_of(context);
    HOLD(held, &node->lock);
    struct ibv_pd *pd = malloc(sizeof *pd);
    *pd = (struct ibv_pd){context, ++node->next_domain};
    node->objects++;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd) {
    struct node *node = node_of(pd->context);
    HOLD(held, &node->lock);
    for (int at = 0; at < KEYS; at++)
        RULE(!node->regions[at] || node->shared->keys[at].domain != pd->handle, "a domain is freed before its keys");
    for (int at = 0; at < PAIRS; at++)
        RULE(!node->pairs[at] || node->pairs[at]->ibv.pd != pd, "a domain is freed before its queue pairs");
    node->objects--;
    free(pd);
    return 0;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *start, size_t length, int access) {
    struct node *node = node_of(pd->context);
    RULE(access & IBV_ACCESS_LOCAL_WRITE || !(access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)),
         "peers may write only what the card may write");
    struct region region = {.ibv = {pd->context, pd, start, length}, .pin = -1};
    uint64_t first_page = (uintptr_t)start / PAGE, *frames = NULL;
    if (!length || (access & IBV_ACCESS_REMOTE_ATOMIC && node->shared->quirks.no_atomics)) return refuse(EINVAL);
    if (access & IBV_ACCESS_ON_DEMAND) {
        if (!node->shared->quirks.odp) return refuse(EOPNOTSUPP);
    } else {
        uint64_t pages = pages_of((uintptr_t)start, length);
        if (!lock_memory(region.locked = pages * PAGE)) return refuse(ENOMEM);
        region.pin = pin(start, length);
        int touch = access & WRITES ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
        if (region.pin < 0 && madvise((void *)(first_page * PAGE), region.locked, touch))
            return unlock_memory(region.locked), refuse(EFAULT);
        frames = malloc(pages * 8);
        if (region.pin < 0 || !read_frames(getpid(), first_page, pages, frames) || !FRAME(frames[0]))
            free(frames), frames = NULL, counts.unwatched++;
        counts.registered_bytes += length;
    }
    counts.registrations++;
    counts.relaxed += !!(access & IBV_ACCESS_RELAXED_ORDERING);
    counts.relaxed_for_peers += access & IBV_ACCESS_RELAXED_ORDERING && access & IBV_ACCESS_REMOTE_WRITE;

    HOLD(held, &node->lock);
    struct region *made = memcpy(malloc(sizeof region), &region, sizeof region);
    struct key *key = new_key(node, made);
    RULE(key, "more than %d registrations and windows", KEYS);
    *key = (struct key){key->key, pd->handle, access, (uintptr_t)start, length, frames, first_page};
    made->ibv.rkey = key->key, made->ibv.lkey = key->key - 1;
    return &made->ibv;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t length, uint64_t iova, unsigned access) {
    return iova == (uintptr_t)start ? ibv_reg_mr(pd, start, length, access) : refuse(EOPNOTSUPP);
}

int ibv_dereg_mr(struct ibv_mr *mr) {
    struct node *node = node_of(mr->context);
    struct region *region = (struct region *)mr;
    HOLD(held, &node->lock);
    RULE(!region->windows, "a registration ends while a window is bound to it");
    uint64_t *frames = node->shared->keys[mr->rkey >> 8].frames;
    drop_key(node, mr->rkey);
    HOLD(pinning, &pin_lock);
    if (region->pin >= 0) set_pin(region->pin, NULL, 0);
    unlock_memory(region->locked);
    counts.deregistrations++;
    free(frames), free(region);
    return 0;
}

struct ibv_mw *card_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type) {
    static struct region none;
    struct node *node = node_of(pd->context);
    HOLD(held, &node->lock);
    if (node->shared->quirks.no_windows || type != IBV_MW_TYPE_1) return refuse(EOPNOTSUPP);
    struct key *key = new_key(node, &none);
    if (!key) return refuse(ENOMEM);
    key->domain = pd->handle;
    struct window *window = malloc(sizeof *window);
    *window = (struct window){.ibv = {.context = pd->context, .pd = pd, .rkey = key->key, .type = type}};
    return &window->ibv;
}

int card_dealloc_mw(struct ibv_mw *mw) {
    struct node *node = node_of(mw->context);
    struct window *window = (struct window *)mw;
    HOLD(held, &node->lock);
    if (window->region) window->region->windows--;
    drop_key(node, mw->rkey);
    free(window);
    return 0;
}

/* Gives the window its next key, and returns what that will open once the binding has been carried out. */
struct key prepare_binding(struct ibv_mw *mw, const struct ibv_mw_bind_info *info) {
    struct window *window = (struct window *)mw;
    struct key bound = {.domain = mw->pd->handle};
    if (window->region) window->region->windows--;
    window->region = info->length ? (struct region *)info->mr : NULL;
    if (window->region) {
        const struct key *under = find_key(node_of(mw->context)->shared, info->mr->lkey, bound.domain, info->addr, info->length);
        RULE(under && under->access & IBV_ACCESS_MW_BIND, "a window is bound outside memory that allows windows");
        RULE(under->access & IBV_ACCESS_LOCAL_WRITE || !(info->mw_access_flags & WRITES), "a window lets peers write read-only memory");
        RULE(info->length <= 1ull << 31, "a window is longer than 2 GiB");
        bound = (struct key){0, bound.domain, info->mw_access_flags, info->addr, info->length, under->frames, under->first_page};
        window->region->windows++;
    }
    bound.key = mw->rkey = (mw->rkey & ~0xff) | ((mw->rkey + 2) & 0xff);
    return bound;
}
