/* Filters of system calls: to forbid some, as a container's profile does, or to count them. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../c/check.h"

enum { EVERY_THREAD = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH };

/* With SECCOMP_FILTER_FLAG_NEW_LISTENER among the flags, it returns the descriptor that hears of the calls. */
static inline int install_filter(struct sock_filter *filter, unsigned short length, unsigned flags) {
    EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    int result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){length, filter});
    CHECK(result >= 0);
    return result;
}

static inline int answer_call(int call, unsigned answer, unsigned flags) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, answer),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return install_filter(filter, sizeof filter / sizeof *filter, EVERY_THREAD | flags);
}

static inline void forbid(int call) { answer_call(call, SECCOMP_RET_ERRNO | EPERM, 0); }

/* Waits for a call at `listener`, runs `note` while the caller stands still, and lets the call go on. Tells whether that
 * worked: a signal can withdraw the call. */
static inline int pass_call(int listener, void (*note)(void)) {
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return 0;
    note();
    struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) == 0;
}
