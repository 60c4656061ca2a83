/* Once warm, small messages allocate nothing and make no system call, whether or not they are expected. */
#include <sys/syscall.h>

#include "forbid.h"

enum { WINDOW = 64, LONGEST = 1024 };
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
static _Thread_local long allocations;

void *malloc(size_t len) { return allocations++, __libc_malloc(len); }
void *calloc(size_t count, size_t len) { return allocations++, __libc_calloc(count, len); }
void *realloc(void *old, size_t len) { return allocations++, __libc_realloc(old, len); }

/* A rank that sends to itself takes the same path as to any other, and never has to wait. */
static void traffic(void) {
    static char out[LONGEST], in[WINDOW][LONGEST];
    MPI_Request requests[2 * WINDOW];
    for (int round = 0; round < 400; round++) {
        int len = (int[]){8, 40, 100, LONGEST}[round % 4], expected = round % 8 < 4, flag;
        out[len - 1] = round;
        for (int n = 0; expected && n < WINDOW; n++) MPI_Irecv(in[n], len, MPI_BYTE, 0, n, MPI_COMM_WORLD, &requests[WINDOW + n]);
        for (int n = 0; n < WINDOW; n++) MPI_Isend(out, len, MPI_BYTE, 0, n, MPI_COMM_WORLD, &requests[n]);
        if (!expected) MPI_Iprobe(0, WINDOW - 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        for (int n = 0; !expected && n < WINDOW; n++) MPI_Irecv(in[n], len, MPI_BYTE, 0, n, MPI_COMM_WORLD, &requests[WINDOW + n]);
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
        EQUAL(in[WINDOW - 1][len - 1], (char)round);
    }
}

int main(void) {
    start(MPI_THREAD_MULTIPLE);
    CHECK(allocations > 0);
    traffic();
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, only_exit}), 0);
    allocations = 0;
    traffic();
    _exit(allocations != 0);
}
