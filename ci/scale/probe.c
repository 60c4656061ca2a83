/* A rank of a job that ci/scale/count measures. It prints lines of NAME, WHAT and a figure, separated by tabs.
 * usage: probe whole|sampled RANK...
 * The RANKs are a halo, in which each is a neighbour of all others. Callgrind counts what the first does, and the last
 * tells what it holds. Of a sampled job only they run, so it has no collectives. */
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "../../abi/tests/engine/process.h"

enum { HALO = 27, FACE = 1024, WARM = 100, STEPS = 8, SOCKETS = 4096, MOST_TO_EXCHANGE = 256 };
static int halo[HALO], members, place = -1;
static long *out, *in, clock_reads;

/* Under valgrind these are system calls, which elsewhere they are not. So they are counted, to be taken off. */
int clock_gettime(clockid_t clock, struct timespec *time) { return clock_reads++, syscall(SYS_clock_gettime, clock, time); }

static void message(void) {
    int last = members - 1;
    if (place == 0) MPI_Send(out, 1, MPI_LONG, halo[last], 0, MPI_COMM_WORLD);
    if (place == 0 || place == last) MPI_Recv(in, 1, MPI_LONG, halo[last - place], 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (place == last) MPI_Send(in, 1, MPI_LONG, halo[0], 0, MPI_COMM_WORLD);
    if (place == 0) EQUAL(in[0], out[0]);
}

static void halo_step(void) {
    static int faces[HALO][FACE / sizeof(int)];
    MPI_Request requests[2 * HALO];
    int count = 0;
    if (place < 0) return;
    faces[place][0] = rank;
    for (int n = 0; n < members; n++)
        if (n != place) MPI_Irecv(faces[n], FACE, MPI_BYTE, halo[n], 1, MPI_COMM_WORLD, &requests[count++]);
    for (int n = 0; n < members; n++)
        if (n != place) MPI_Isend(faces[place], FACE, MPI_BYTE, halo[n], 1, MPI_COMM_WORLD, &requests[count++]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int n = 0; n < members; n++) EQUAL(faces[n][0], halo[n]);
}

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }
static void broadcast(void) { MPI_Bcast(out, 1, MPI_LONG, 0, MPI_COMM_WORLD); }
static void reduce(void) { MPI_Reduce(out, in, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD); }
static void allreduce(void) { MPI_Allreduce(out, in, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD); }
static void scan(void) { MPI_Scan(out, in, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD); }
static void gather(void) { MPI_Gather(out, 1, MPI_LONG, in, 1, MPI_LONG, 0, MPI_COMM_WORLD); }
static void scatter(void) { MPI_Scatter(out, 1, MPI_LONG, in, 1, MPI_LONG, 0, MPI_COMM_WORLD); }
static void allgather(void) { MPI_Allgather(out, 1, MPI_LONG, in, 1, MPI_LONG, MPI_COMM_WORLD); }
static void reduce_scatter(void) { MPI_Reduce_scatter_block(out, in, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD); }
static void all_to_all(void) { MPI_Alltoall(out, 1, MPI_LONG, in, 1, MPI_LONG, MPI_COMM_WORLD); }

static void say(const char *name, const char *what, long value) {
    printf("%s\t%s\t%ld\n", name, what, value);
    fflush(stdout);
}

struct sent {
    long bytes, packets;
};

/* What each descriptor has sent, if it is a connection. The connections of this job are those between its hosts. */
static void note_sent(struct sent *all) {
    for (int fd = 0; RUNNING_ON_VALGRIND && fd < SOCKETS; fd++) {
        struct tcp_info info = {0};
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        all[fd] = (struct sent){info.tcpi_bytes_sent - info.tcpi_bytes_retrans, info.tcpi_data_segs_out - info.tcpi_total_retrans};
    }
}

/* Zeroing the counts would leave those of system calls. */
static void begin_counting(void) {
    CALLGRIND_DUMP_STATS_AT("uncounted/1/0");
    clock_reads = 0;
}

/* Has callgrind write its counts down as "NAME/STEPS/CLOCK READS". */
static void end_counting(const char *name, int steps) {
    char label[64];
    snprintf(label, sizeof label, "%s/%d/%ld", name, steps, clock_reads);
    CALLGRIND_DUMP_STATS_AT(label);
}

static void count(const char *name, void (*step)(void), int warm, int steps) {
    for (int n = 0; n < warm; n++) step();
    begin_counting();
    for (int n = 0; n < steps; n++) step();
    end_counting(name, steps);
}

/* The same, and tells what leaves the host. No step has more rounds than the packets on one connection. */
static void count_traffic(const char *name, void (*step)(void)) {
    static struct sent before[SOCKETS], after[SOCKETS];
    long bytes = 0, packets = 0;
    /* Rings are lent and grow in the first few dozen steps, and clearing them is no cost of a steady state. */
    for (int n = 0; n < WARM; n++) step();
    note_sent(before), count(name, step, 0, STEPS), note_sent(after);
    for (int fd = 0; place == 0 && fd < SOCKETS; fd++) {
        bytes += after[fd].bytes - before[fd].bytes;
        if (after[fd].packets - before[fd].packets > packets) packets = after[fd].packets - before[fd].packets;
    }
    if (place == 0) say(name, "rounds", (packets + STEPS / 2) / STEPS), say(name, "bytes between hosts", bytes / STEPS);
}

static void count_waiting(void) {
    /* What the steps before have left to check, and calls from ranks that have gone ahead, are no cost of waiting. */
    if (place == members - 1) sleep(2);
    message();
    double began = MPI_Wtime();
    begin_counting();
    if (place == members - 1) sleep(1);
    message();
    double seconds = MPI_Wtime() - began;
    end_counting("a second of waiting", seconds < 1 ? 1 : seconds + 0.5);
}

/* The number of descriptors, and the KiB that the host's segment has been given. */
static long descriptors(long *shared) {
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(folder)); count++) {
        char target[64] = "";
        struct stat file;
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 && strncmp(target, "/memfd:headway ", 15) == 0)
            EQUAL(fstatat(dirfd(folder), entry->d_name, &file, 0), 0), *shared = file.st_blocks / 2;
    }
    closedir(folder);
    return count;
}

static long mappings(void) {
    long count = 0;
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "re");
    while (fgets(line, sizeof line, maps)) count += strstr(line, "/memfd:headway ") != NULL;
    fclose(maps);
    return count;
}

/* The launcher tells how many requests it has had from this rank. */
static void tell_launcher(const char *line) { EQUAL(write(atoi(getenv("PMI_FD")), line, strlen(line)), strlen(line)); }

static long own_memory(void) { return figure("/proc/self/status", "RssAnon:") + figure("/proc/self/status", "VmPTE:"); }

static void collectives(void) {
    const struct {
        const char *name;
        void (*step)(void);
    } all[] = {{"barrier", barrier}, {"broadcast", broadcast}, {"reduce", reduce}, {"allreduce", allreduce}, {"scan", scan},
               {"gather", gather}, {"scatter", scatter}, {"allgather", allgather}, {"reduce-scatter", reduce_scatter},
               {"all-to-all", all_to_all}};
    /* Enough for the communicator to open its shared memory. */
    for (int n = 0; n < 40; n++) barrier();
    for (size_t n = 0; n < sizeof all / sizeof *all; n++) count(all[n].name, all[n].step, 2, size > 64 ? 2 : STEPS), barrier();
}

static void everybody(void) {
    static char bytes[2][4096];
    for (int step = 1; step < size; step++) {
        MPI_Request requests[10];
        for (int n = 0; n < 10; n++) MPI_Isend(bytes[0], 4096, MPI_BYTE, (rank + step) % size, 2, MPI_COMM_WORLD, &requests[n]);
        for (int n = 0; n < 10; n++) MPI_Recv(bytes[1], 4096, MPI_BYTE, (rank + size - step) % size, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(10, requests, MPI_STATUSES_IGNORE);
    }
    barrier();
}

int main(int argc, char **argv) {
    long shared = 0, held = descriptors(&shared), memory = own_memory(), sharers = atol(getenv("SHARERS"));
    start(MPI_THREAD_SINGLE);
    for (members = 0; members < argc - 2; members++)
        if ((halo[members] = atoi(argv[members + 2])) == rank) place = members;
    int is_whole = strcmp(argv[1], "whole") == 0, tells = place == members - 1;
    if (tells) tell_launcher("cmd=count name=start-up\n");
    out = calloc(size, sizeof *out), in = calloc(size, sizeof *in), out[0] = 42;

    CALLGRIND_START_INSTRUMENTATION;
    count_traffic("message", message);
    count_traffic("halo step", halo_step);
    if (tells) {
        tell_launcher("cmd=count name=halo\n");
        say("halo", "own memory", own_memory() - memory);
        say("halo", "descriptors", descriptors(&shared) - held);
        say("halo", "shared memory", shared / sharers);
        say("halo", "mappings", mappings());
    }
    halo_step();
    count_waiting();
    if (!is_whole) {
        /* MPI_Finalize needs every rank. */
        tell_launcher("cmd=barrier_in\n");
        _exit(read(atoi(getenv("PMI_FD")), out, 1) != 1);
    }
    collectives();
    CALLGRIND_STOP_INSTRUMENTATION;
    if (sharers == size && size <= MOST_TO_EXCHANGE) {
        everybody();
        if (tells) descriptors(&shared), say("exchange", "shared memory", shared / size);
    }
    return MPI_Finalize();
}
