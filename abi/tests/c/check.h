/* What the C tests share. ci/suites/c runs each program here on every rank count that its first comment
 * gives after "ranks:", and in every progress mode, wait policy and transport if it says "modes: all". */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static inline void check_equal(long long got, long long wanted, const char *what, const char *file, int line) {
    if (got != wanted) {
        fprintf(stderr, "rank %d, %s:%d: %s is %lld, not %lld\n", rank, file, line, what, got, wanted);
        exit(1);
    }
}

static inline int class_of(int code) {
    int class = -1;
    MPI_Error_class(code, &class);
    return class;
}

/* Whether the code's string mentions the text. */
static inline int explains(int code, const char *text) {
    char string[MPI_MAX_ERROR_STRING];
    int len;
    MPI_Error_string(code, string, &len);
    return strstr(string, text) != NULL;
}

#define EQUAL(got, wanted) check_equal((long long)(got), (long long)(wanted), #got, __FILE__, __LINE__)
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define OK(call) check_equal(call, MPI_SUCCESS, #call, __FILE__, __LINE__)
/* The call gives this error class. It needs `return_errors` first. */
#define FAILS(call, class) check_equal(class_of(call), class, "the class of " #call, __FILE__, __LINE__)

/* Starts MPI at a thread level, and sets `rank` and `size`. Errors stay fatal. */
static inline void start(int level) {
    int provided;
    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(provided >= level);
}

static inline void return_errors(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

#endif
