/* A server that computes, serves clients as they come, and shuts down by cancelling its accept.
 *
 *   mpiexec -n 2 ./server &     estimates pi until it is told to stop
 *   ./server ask                prints the estimate so far
 *   ./server stop               prints it, and stops the server
 */
#include <mpi-ext.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static const char service[] = "pi";

static void serve(void) {
    char port[MPI_MAX_PORT_NAME] = "";
    int rank, size, stops = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(service, MPI_INFO_NULL, port);
    }

    MPI_Comm next;
    MPI_Request accepting;
    MPIX_Icomm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &next, &accepting);
    double part = 0;
    for (long term = rank; !stops;) {
        for (int step = 0; step < 100000; step++, term += size) part += (term % 2 ? -4.0 : 4.0) / (2 * term + 1);

        int has_client;
        MPI_Test(&accepting, &has_client, MPI_STATUS_IGNORE);
        if (!has_client) continue;
        MPI_Comm client = next;
        MPIX_Icomm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &next, &accepting);

        /* A client that dies must not end the server, so its errors are returned, and only rank 0 asks it. */
        MPI_Comm_set_errhandler(client, MPI_ERRORS_RETURN);
        double pi;
        MPI_Reduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
        if (rank == 0) MPI_Sendrecv(&pi, 1, MPI_DOUBLE, 0, 0, &stops, 1, MPI_INT, 0, 0, client, MPI_STATUS_IGNORE);
        MPI_Bcast(&stops, 1, MPI_INT, 0, MPI_COMM_WORLD);
        MPI_Comm_disconnect(&client);
    }

    /* A client may have come before the cancel. Then every rank has it, and lets it go unanswered. */
    MPI_Status status;
    int cancelled;
    MPI_Cancel(&accepting);
    MPI_Wait(&accepting, &status);
    MPI_Test_cancelled(&status, &cancelled);
    if (!cancelled) MPI_Comm_free(&next);
    if (rank == 0) {
        MPI_Unpublish_name(service, MPI_INFO_NULL, port);
        MPI_Close_port(port);
    }
}

static void ask(int stops) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Info patience;
    MPI_Info_create(&patience);
    MPI_Info_set(patience, "timeout", "30");
    MPI_Lookup_name(service, patience, port);

    MPI_Comm server;
    double pi;
    MPI_Comm_connect(port, patience, 0, MPI_COMM_SELF, &server);
    MPI_Sendrecv(&stops, 1, MPI_INT, 0, 0, &pi, 1, MPI_DOUBLE, 0, 0, server, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&server);
    MPI_Info_free(&patience);
    printf("pi is about %.4f\n", pi);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc > 1) {
        ask(strcmp(argv[1], "stop") == 0);
    } else {
        serve();
    }
    return MPI_Finalize();
}
