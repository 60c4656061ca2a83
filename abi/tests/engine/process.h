/* What the kernel says about this process. */
#include <dirent.h>

#include "../c/check.h"

/* The number after `label` in a file such as /proc/self/status. */
static inline long figure(const char *path, const char *label) {
    char line[256];
    long value = -1;
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0) value = atol(line + strlen(label));
    if (file) fclose(file);
    return value;
}

/* The sum over this process's threads of a figure in their status. */
static inline long over_threads(const char *label) {
    long sum = 0;
    char path[300];
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        snprintf(path, sizeof path, "/proc/self/task/%s/status", task->d_name);
        if (task->d_name[0] != '.') sum += figure(path, label);
    }
    closedir(tasks);
    return sum;
}
