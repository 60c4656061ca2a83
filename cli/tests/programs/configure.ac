AC_INIT([hello], [1])
AX_PROG_CC_MPI([], [], [AC_MSG_ERROR([no MPI for C])])
AX_PROG_FC_MPI([], [], [AC_MSG_ERROR([no MPI for Fortran])])
dnl Older scripts take the flags from MPICH's queries, and use the plain compiler.
AC_SUBST([MPI_LINK], [$($CC -link_info | cut -d ' ' -f 2-)])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
