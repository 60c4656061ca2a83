/* Prints the name of the MPI library that it has loaded. It passes no handle, so it fits every ABI. */
#include <stdio.h>

int MPI_Get_library_version(char *version, int *length);

#ifdef RIVAL
int MPI_Get_library_version(char *version, int *length)
{
    *length = sprintf(version, "rival");
    return 0;
}
#else
int main(void)
{
    static char version[1 << 16];
    int length;
    MPI_Get_library_version(version, &length);
    puts(version);
    return 0;
}
#endif
