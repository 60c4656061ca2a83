/* What the kernel says about this process. */
#include <dirent.h>
#include <unistd.h>

#include "../c/check.h"

/* The number after `label` in a file, or -1 if there is none. */
static inline long figure_if_any(const char *path, const char *label) {
    char line[256];
    long value = -1;
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0) value = atol(line + strlen(label));
    if (file) fclose(file);
    return value;
}

/* The same in a file such as /proc/self/status, which must have it: -1 would pass for any upper bound. */
static inline long figure(const char *path, const char *label) {
    long value = figure_if_any(path, label);
    check_equal(value >= 0, 1, label, __FILE__, __LINE__);
    return value;
}

/* The sum over a process's threads of a figure in their status. */
static inline long over_threads_of(int pid, const char *label) {
    long sum = 0, counted = 0;
    char path[300];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    for (struct dirent *task; (task = readdir(tasks));) {
        snprintf(path, sizeof path, "/proc/%d/task/%s/status", pid, task->d_name);
        /* A thread may end meanwhile. */
        long value = task->d_name[0] == '.' ? -1 : figure_if_any(path, label);
        if (value >= 0) sum += value, counted++;
    }
    closedir(tasks);
    CHECK(counted > 0);
    return sum;
}

static inline long over_threads(const char *label) { return over_threads_of(getpid(), label); }

/* For comparing: it also counts its own descriptor, `.` and `..`. */
static inline int open_descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* The number of mappings whose line in /proc/self/maps has the text. */
static inline int mappings_of(const char *text) {
    char line[4400];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    while (fgets(line, sizeof line, maps)) count += strstr(line, text) != NULL;
    fclose(maps);
    return count;
}
