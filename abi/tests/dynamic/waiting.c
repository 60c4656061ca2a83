/* A server with clients that cannot be served at once. It starts them itself, each as a job of its own.
 * usage: waiting full | stopped | crowd CLIENTS */
#include "dynamic.h"
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

extern char **environ;
static char port[MPI_MAX_PORT_NAME], *self;
static MPI_Comm inter;
/* A client writes a byte to `told` when it has come to a step, and reads one from `allowed` to go on. */
static int told[2], allowed[2];

static pid_t start_client(char *role) {
    char tell[16], hear[16];
    pid_t pid;
    sprintf(tell, "%d", told[1]), sprintf(hear, "%d", allowed[0]);
    CHECK(posix_spawn(&pid, self, NULL, NULL, (char *[]){self, role, port, tell, hear, NULL}, environ) == 0);
    return pid;
}

static void signal_to(int pipe) { CHECK(write(pipe, "", 1) == 1); }

static void await(int pipe) { CHECK(read(pipe, &(char){0}, 1) == 1); }

static void reap(int count) {
    for (int status; count--;) CHECK(wait(&status) > 0 && status == 0);
}

static void names_the_limit(int error, const char *cause) {
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(error, text, &(int){0});
    puts(text);
    CHECK(error != MPI_SUCCESS && strstr(text, "RLIMIT_NOFILE") && strstr(text, cause));
}

static int try_accept(void) { return MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter); }

static int try_connect(void) { return MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter); }

/* A client comes during an accept, then before one, and a third time when there is room. */
static void full(void) {
    int last = -1;
    start_client("turned-away");
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, 128}) == 0);
    for (int fd; (fd = dup(2)) >= 0;) last = fd;
    signal_to(allowed[1]);
    names_the_limit(try_accept(), "turned away");
    await(told[0]), signal_to(allowed[1]), await(told[0]);
    names_the_limit(try_accept(), "turned away");
    for (int fd = last; fd > last - 20; fd--) close(fd);
    signal_to(allowed[1]);
    OK(try_accept());
    use_and_disconnect(&inter);
    reap(1);
}

static void turned_away(void) {
    for (int time = 0; time < 2; time++) {
        await(allowed[0]);
        names_the_limit(try_connect(), "cannot be reached");
        signal_to(told[1]);
    }
    await(allowed[0]);
    OK(try_connect());
    use_and_disconnect(&inter);
}

/* It tells when it has had time to knock. */
static void client(void) {
    MPI_Request request;
    OK(MPIX_Icomm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter, &request));
    usleep(100000), signal_to(told[1]);
    CHECK(!was_cancelled(&request));
    OK(MPI_Comm_disconnect(&inter));
}

static void serve(int count) {
    while (count--) {
        OK(try_accept());
        OK(MPI_Comm_disconnect(&inter));
    }
}

static void stopped(void) {
    pid_t first[5];
    for (int at = 0; at < 5; at++) first[at] = start_client("client");
    for (int at = 0; at < 5; at++) await(told[0]);
    for (int at = 0; at < 5; at++) CHECK(kill(first[at], SIGSTOP) == 0 && waitpid(first[at], NULL, WUNTRACED) > 0);
    start_client("client");
    serve(1), reap(1);
    for (int at = 0; at < 5; at++) kill(first[at], SIGCONT);
    serve(5), reap(5);
}

static void crowd(int count) {
    for (int at = 0; at < count; at++) start_client("client");
    for (int at = 0; at < count; at++) await(told[0]);
    serve(count), reap(count);
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    return_errors();
    self = argv[0];
    if (argc == 5) {
        strcpy(port, argv[2]), told[1] = atoi(argv[3]), allowed[0] = atoi(argv[4]);
        (strcmp(argv[1], "client") ? turned_away : client)();
        return MPI_Finalize();
    }
    CHECK(pipe(told) == 0 && pipe(allowed) == 0);
    OK(MPI_Open_port(MPI_INFO_NULL, port));
    if (strcmp(argv[1], "crowd") == 0) crowd(atoi(argv[2]));
    else (strcmp(argv[1], "full") ? stopped : full)();
    return MPI_Finalize();
}
