/* Files at their extremes. The argument names one. */
#include "../c/files.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* Every rank sees its read arrive, and all ranks' data in the file, with no call to MPI in between. */
static void unattended(void) {
    enum { N = 1 << 14 };
    static int out[N], in[N];
    int word = 0, *whole = calloc(N * size, sizeof(int));
    MPI_File file = open_as(NEW);
    MPI_Request requests[3];
    hint(file, "cb_buffer_size", "16384");
    take_turns(file, MPI_INT, 4, 4, size, "native");
    for (int i = 0; i < N; i++) out[i] = 1 + rank;
    MPI_File_iwrite_all(file, out, N, MPI_INT, &requests[0]);
    MPI_File_iread_at_all(file, 0, in, N, MPI_INT, &requests[1]);
    MPI_File_iwrite(file, out, 1, MPI_INT, &requests[2]);
    while (*(volatile int *)&in[N - 1] != 1 + rank) usleep(10000);
    while (word != 1 + rank) usleep(10000), peek(&word, 4, 4 * (N * size + 4 * rank));
    peek(whole, N * size * sizeof(int), 0);
    for (int at = 0; at < N * size; at++) EQUAL(whole[at], 1 + at / 4 % size);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_File_close(&file), free(whole);
}

/* An independent access does not wait behind a collective one that another rank has yet to start. */
static void overtaking(void) {
    MPI_File file = open_as(NEW);
    MPI_Request all, own;
    if (rank > 0) MPI_Barrier(WORLD);
    MPI_File_iwrite_at_all(file, rank, "a", 1, MPI_CHAR, &all);
    MPI_File_iwrite_at(file, size + rank, "b", 1, MPI_CHAR, &own), MPI_Wait(&own, MPI_STATUS_IGNORE);
    if (rank == 0) MPI_Barrier(WORLD);
    MPI_Wait(&all, MPI_STATUS_IGNORE), MPI_File_close(&file);
}

/* Two halves of the job, each with a handle of its own, write single bytes between each other's at once. */
static void between(void) {
    enum { N = 1 << 13 };
    static char out[N];
    char *whole = malloc(N * size);
    MPI_Comm half;
    MPI_File file, all = open_as(NEW);
    MPI_Comm_split(WORLD, rank % 2, 0, &half), MPI_File_open(half, name, MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    take_turns(file, MPI_CHAR, 1, 1, size, "native");
    for (int round = 0; round < 4; round++) {
        memset(out, round + rank, N);
        (round % 2 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, out, N, MPI_CHAR, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD), peek(whole, N * size, 0);
        for (int at = 0; at < N * size; at++) EQUAL(whole[at], round + at % size);
        MPI_Barrier(WORLD);
    }
    MPI_File_close(&file), MPI_File_close(&all), MPI_Comm_free(&half), free(whole);
}

/* One call of over 4 GiB by rank 0, direct or gathered, takes little memory. Unwritten pages take none. */
static void huge(void) {
    MPI_Count len = rank == 0 ? (4LL << 30) + 4096 : 4096;
    char *data = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), last;
    MPI_File file = open_as(NEW);
    MPI_Request request;
    MPI_Status status;
    MPI_Datatype page, same;
    struct rusage usage;
    data[len - 1] = 1;
    MPI_File_iwrite_at_all_c(file, 0, data, rank == 0 ? len : 0, MPI_CHAR, &request), MPI_Wait(&request, &status);
    if (rank == 0) EQUAL(count_of(&status, MPI_CHAR), len), peek(&last, 1, len - 1), EQUAL(last, 1);
    hint(file, "romio_cb_write", "enable"), data[len - 1] = 2;
    MPI_File_write_at_all_c(file, 0, data, rank == 0 ? len : 0, MPI_CHAR, &status);
    /* Every page is read into the same one. */
    MPI_Type_contiguous(4096, MPI_CHAR, &page), MPI_Type_create_resized(page, 0, 0, &same), MPI_Type_commit(&same);
    MPI_File_read_at_c(file, 0, data, len / 4096 + 1, same, &status);
    if (rank == 0) EQUAL(count_of(&status, MPI_CHAR), len), EQUAL(data[4095], 2);
    getrusage(RUSAGE_SELF, &usage), CHECK(usage.ru_maxrss < 100 << 10);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    const char *way = argv[argc - 1];
    start_files(MPI_THREAD_SINGLE);
    if (strcmp(way, "unattended") == 0) unattended(), overtaking();
    else if (strcmp(way, "between") == 0) between();
    else CHECK(strcmp(way, "huge") == 0), huge();
    MPI_Finalize();
}
