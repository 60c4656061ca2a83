/* The C half of mixed.f90. */
#include "../c/check.h"

static int target, total;

static int check_deletion(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)state;
    EQUAL(*(MPI_Aint *)value, 1LL << 40);
    return MPI_SUCCESS;
}

void make_key_(int *key) { OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, check_deletion, key, NULL)); }

void set_address_(int *key, MPI_Aint *address) {
    OK(MPI_Comm_set_attr(MPI_COMM_SELF, *key, &target));
    *address = (MPI_Aint)&target;
}

void read_in_c_(MPI_Fint *comm, int keys[3]) {
    void *values[3];
    for (int i = 0, flag; i < 3; i++) {
        OK(MPI_Comm_get_attr(MPI_Comm_f2c(*comm), keys[i], &values[i], &flag));
        CHECK(flag && (MPI_Aint)values[i] > 4096);
    }
    EQUAL(*(int *)values[0], -7);
    CHECK(values[1] == &target);
    EQUAL(*(MPI_Aint *)values[2], 1LL << 40);
}

/* A tool that adds up what is sent. A descriptor begins with the address of its data. */
#define REST void *count, void *type, void *dest, void *tag, void *comm
void pmpi_send_(int *buf, REST, int *e);
void pmpi_isend_(int *buf, REST, int *request, int *e);
void pmpi_send_f08ts_(int **buf, REST, int *e);
void pmpi_comm_rank_f08_(int *comm, int *place, int *e);

void mpi_send_(int *buf, REST, int *e) {
    total += *buf;
    pmpi_send_(buf, count, type, dest, tag, comm, e);
}

void mpi_isend_(int *buf, REST, int *request, int *e) {
    total += *buf;
    pmpi_isend_(buf, count, type, dest, tag, comm, request, e);
}

void mpi_send_f08ts_(int **buf, REST, int *e) {
    total += **buf;
    pmpi_send_f08ts_(buf, count, type, dest, tag, comm, e);
}

void mpi_comm_rank_f08_(int *comm, int *place, int *e) {
    total += 50000;
    pmpi_comm_rank_f08_(comm, place, e);
}

void tool_total_(int *seen) { *seen = total; }
