/* Headway's extensions to MPI. Generated from abi/table. */
#ifndef HEADWAY_MPI_EXT_H
#define HEADWAY_MPI_EXT_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* MPIX_Headway_set changes the setting "wait" or "progress" while the program runs, from any thread.
 *
 * MPIX_Progress_register has Headway call a function again and again, from the program's MPI calls and
 * from the progress thread, but never twice at once. It may start and test operations and must not
 * block. Once it sets *done or returns an error, it is not called again and the request completes.
 *
 * Each MPIX_I function is the nonblocking twin of a standard call, and writes its results by the time
 * its request is complete. Any rank may cancel one. */
typedef int MPIX_Progress_function(void *extra_state, int *done);
@FUNCTIONS@

#ifdef __cplusplus
}
#endif

#endif
